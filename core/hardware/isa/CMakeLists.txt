carina_library(isa carina_target)
