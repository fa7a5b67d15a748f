carina_test(compile carina_core carina_config carina_verify)
target_sources(compile_test PRIVATE ../frontend/harness.cc)
