carina_library(test_support carina_base)
target_compile_definitions(carina_test_support PRIVATE CARINA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
