carina_test(weights carina_weights carina_sim)
