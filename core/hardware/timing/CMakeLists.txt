carina_library(timing carina_command)
