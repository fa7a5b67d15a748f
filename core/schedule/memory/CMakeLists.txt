carina_library(memory carina_base)
