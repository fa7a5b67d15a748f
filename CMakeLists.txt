cmake_minimum_required(VERSION 3.25)
project(Carina VERSION 0.1.0 DESCRIPTION "A compiler for Arm Ethos-U NPUs" LANGUAGES CXX)

option(CARINA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CARINA_WERROR "Treat warnings as errors" OFF)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(cmake/CarinaTargets.cmake)

add_subdirectory(core)

if(CARINA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
