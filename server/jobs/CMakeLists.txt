carina_library(jobs carina_store)
