carina_test(frontend carina_verify)
