carina_test(compile carina_core carina_config carina_verify carina_test_networks)
target_sources(compile_test PRIVATE ../frontend/harness.cc)
