find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

carina_add_subdirectories()
