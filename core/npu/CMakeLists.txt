carina_library(npu carina_ir carina_target)
