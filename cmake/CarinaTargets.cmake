# A folder is a target. These functions give every target the same language level and warnings.

function(carina_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  # Quantisation parameters must round as TFLite's do, so no multiply-add is fused unless the code asks for it.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                                           $<$<BOOL:${CARINA_WERROR}>:-Werror>)
  # g++ 12 reports these falsely inside std::string and std::optional.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
  # In a unity build it takes the sources for headers.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                              $<INSTALL_INTERFACE:include/carina>)
endfunction()

# Installs a target as part of an export set. Other projects know it as Carina::NAME, however they came by it.
function(carina_export target export_set)
  string(REGEX REPLACE "^carina_" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(Carina::${name} ALIAS ${target})
  else()
    add_library(Carina::${name} ALIAS ${target})
  endif()
  install(TARGETS ${target} EXPORT ${export_set} ARCHIVE DESTINATION lib/carina RUNTIME COMPONENT programs)
endfunction()

# carina_library(NAME [DEPENDENCY...]): the static library carina_NAME, from the sources of the current folder.
function(carina_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(carina_${name} STATIC ${sources})
  carina_compile_options(carina_${name})
  target_link_libraries(carina_${name} PUBLIC ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^(core|os|proto|client/library)")
    carina_export(carina_${name} CarinaLibraries)
  endif()
endfunction()

# carina_leave_out(FILE...): these sources of the current folder are not compiled.
function(carina_leave_out)
  set_source_files_properties(${ARGN} PROPERTIES HEADER_FILE_ONLY ON)
endfunction()

# carina_link_alone(PROGRAM): links it to start quickly, and with CARINA_STATIC to need no shared library.
function(carina_link_alone name)
  target_sources(${name} PRIVATE $<TARGET_OBJECTS:carina_static_fmt> $<$<TARGET_EXISTS:carina_start>:$<TARGET_OBJECTS:carina_start>>)
  if(CARINA_STATIC AND NOT APPLE) # There the system's own libraries are always shared.
    target_link_options(${name} PRIVATE -static LINKER:--gc-sections)
  elseif(CARINA_HAS_ARCHIVES)
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc -no-pie LINKER:--as-needed,--gc-sections)
  endif()
endfunction()

# The programs without the tests.
add_custom_target(programs)

# carina_program(NAME [DEPENDENCY...]): the program NAME, from the sources of the current folder, linked to start quickly.
function(carina_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  carina_compile_options(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
  carina_link_alone(${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^client/")
    add_dependencies(programs ${name})
    carina_export(${name} CarinaPrograms)
  endif()
endfunction()

# carina_test(NAME [DEPENDENCY...]): the GoogleTest program NAME_test, from the sources of the current folder.
function(carina_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  carina_compile_options(${name}_test)
  # Test bodies gain nothing from optimisation, and compile three times faster without it.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name}_test PRIVATE carina_test_support GTest::gmock_main ${ARGN})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

# Adds each folder below the current one that has a CMakeLists.txt.
function(carina_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
