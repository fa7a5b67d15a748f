carina_library(target carina_base)
