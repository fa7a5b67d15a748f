carina_test(config carina_config)
