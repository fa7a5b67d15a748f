carina_library(self_test carina_core)
