carina_library(passes carina_ir carina_target)
