find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Headers are most of a test's compile time, so a folder is one translation unit. The product is built file by file,
# which shows that each file includes what it needs.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>) # g++ takes the included sources for headers.

carina_add_subdirectories()
