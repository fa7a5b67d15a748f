# Job logic and storage. None of it uses gRPC, so that it can run under ThreadSanitizer.
carina_test(server carina_redis carina_worker carina_test_programs)
