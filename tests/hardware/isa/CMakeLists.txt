carina_test(isa carina_isa)
