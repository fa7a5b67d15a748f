carina_test(sim carina_rules)
