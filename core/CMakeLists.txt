find_package(Boost 1.74 CONFIG REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)

carina_add_subdirectories()
carina_library(core carina_driver)
