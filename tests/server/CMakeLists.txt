# Job logic and storage. None of it uses gRPC, so that it can run under ThreadSanitizer.
add_compile_options(${CARINA_SERVER_FLAGS})
add_link_options(${CARINA_SERVER_FLAGS})
carina_test(server carina_redis carina_worker carina_test_programs)
