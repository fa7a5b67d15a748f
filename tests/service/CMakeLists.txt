# The real server on loopback.
carina_test(service carina_client carina_net carina_test_programs)
add_dependencies(service_test programs)
