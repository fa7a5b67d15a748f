carina_library(config carina_target)
