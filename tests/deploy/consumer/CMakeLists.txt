# A project outside Carina's tree, which takes it from an installation or from a git URL.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

if(CARINA_URL)
  include(FetchContent)
  FetchContent_Declare(Carina GIT_REPOSITORY ${CARINA_URL} GIT_TAG ${CARINA_COMMIT})
  FetchContent_MakeAvailable(Carina)
else()
  find_package(Carina 0.1 REQUIRED COMPONENTS libraries)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE Carina::core Carina::client)
carina_add_model(consumer NAME network MODEL ${MODEL} OPTIONS --board openmv-hp --max-cpu-ops 0)
