# find_package(Carina) gives the programs and carina_add_model(), which is all that a firmware build needs. The
# libraries, Carina::core and Carina::client, come too if their dependencies are there. To insist on them, ask for
# COMPONENTS libraries.
include(${CMAKE_CURRENT_LIST_DIR}/CarinaPrograms.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CarinaAddModel.cmake)

if(CMAKE_CXX_COMPILER_LOADED AND NOT CMAKE_CROSSCOMPILING)
  find_package(Boost 1.74 CONFIG QUIET)
  find_package(FlatBuffers CONFIG QUIET)
  find_package(fmt CONFIG QUIET)
  find_package(Threads QUIET)
  if(Boost_FOUND AND FlatBuffers_FOUND AND fmt_FOUND AND Threads_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/CarinaLibraries.cmake)
  endif()
endif()

if("libraries" IN_LIST Carina_FIND_COMPONENTS AND NOT TARGET Carina::core)
  set(Carina_FOUND FALSE)
  set(Carina_NOT_FOUND_MESSAGE "Its libraries need a native C++ build with Boost, FlatBuffers, fmt and gRPC.")
endif()
