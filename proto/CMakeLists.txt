add_library(carina_proto STATIC carina/v1/options.proto carina/v1/report.proto carina/v1/compiler.proto
                                carina/v1/inspection.proto carina/v1/verdicts.proto carina/internal/v1/task.proto)
protobuf_generate(TARGET carina_proto)
target_compile_features(carina_proto PUBLIC cxx_std_20)
target_include_directories(carina_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(carina_proto PUBLIC carina_protobuf)
set(targets carina_proto)

if(CARINA_GRPC)
  add_library(carina_grpc STATIC)
  protobuf_generate(TARGET carina_grpc PROTOS carina/v1/compiler.proto IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
                    LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc PLUGIN protoc-gen-grpc=${CARINA_GRPC_PLUGIN})
  target_link_libraries(carina_grpc PUBLIC carina_proto carina_grpc_libraries)
  list(APPEND targets carina_grpc)
endif()

foreach(target IN LISTS targets)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE -O1)
  carina_export(${target} CarinaLibraries)
endforeach()

carina_add_subdirectories()
