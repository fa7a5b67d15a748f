cmake_minimum_required(VERSION 3.25)
project(Carina VERSION 0.1.0 DESCRIPTION "A compiler for Arm Ethos-U NPUs" LANGUAGES CXX)

include(cmake/CarinaAddModel.cmake)
if(CMAKE_CROSSCOMPILING AND NOT PROJECT_IS_TOP_LEVEL)
  return() # A firmware build cannot make programs for its host, so carina_add_model() uses an installed one.
endif()

option(CARINA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CARINA_WERROR "Treat warnings as errors" OFF)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(cmake/CarinaTargets.cmake)

find_package(Boost 1.74 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(carina_static_fmt OBJECT cmake/static_fmt.cc)
target_compile_features(carina_static_fmt PRIVATE cxx_std_20)
target_link_libraries(carina_static_fmt PRIVATE fmt::fmt)

add_subdirectory(core)
add_subdirectory(os)
add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(server)
include(cmake/CarinaPackage.cmake)

if(CARINA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
