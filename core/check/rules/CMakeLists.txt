carina_library(rules carina_sim)
