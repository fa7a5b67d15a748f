carina_library(lower carina_timing)
