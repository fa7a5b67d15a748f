# For tests that run the real programs.
carina_library(test_programs carina_tflite carina_os carina_test_support)
target_compile_definitions(carina_test_programs PRIVATE CARINA_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
carina_add_subdirectories()
