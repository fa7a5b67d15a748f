find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
find_program(CARINA_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# Linked statically: loading gRPC's 57 shared libraries takes longer than compiling a small network.
pkg_check_modules(grpc REQUIRED grpc++ protobuf)
add_library(carina_grpc_libraries INTERFACE)
list(FILTER grpc_STATIC_LDFLAGS EXCLUDE REGEX "^-l(rt|dl|m|pthread|atomic)$|^-Wl,|^-pthread$")
list(JOIN grpc_STATIC_LDFLAGS " " grpc_flags)
target_link_libraries(carina_grpc_libraries INTERFACE "-Wl,-Bstatic -lgrpc++_reflection ${grpc_flags} -Wl,-Bdynamic"
                                                      Threads::Threads)

add_library(carina_proto STATIC carina/v1/options.proto carina/v1/report.proto carina/v1/compiler.proto
                                carina/v1/inspection.proto carina/v1/verdicts.proto carina/internal/v1/task.proto)
protobuf_generate(TARGET carina_proto)
add_library(carina_grpc STATIC)
protobuf_generate(TARGET carina_grpc PROTOS carina/v1/compiler.proto IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
                  LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc PLUGIN protoc-gen-grpc=${CARINA_GRPC_PLUGIN})

target_compile_features(carina_proto PUBLIC cxx_std_20)
target_include_directories(carina_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(carina_proto PUBLIC carina_grpc_libraries)
target_link_libraries(carina_grpc PUBLIC carina_proto)
set_target_properties(carina_proto carina_grpc PROPERTIES UNITY_BUILD OFF)
target_compile_options(carina_proto PRIVATE -O1)
target_compile_options(carina_grpc PRIVATE -O1)
foreach(target carina_grpc_libraries carina_proto carina_grpc)
  carina_export(${target} CarinaLibraries)
endforeach()

carina_add_subdirectories()
