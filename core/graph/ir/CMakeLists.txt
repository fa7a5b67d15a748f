carina_library(ir carina_base)
