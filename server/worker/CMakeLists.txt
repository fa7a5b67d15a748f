carina_library(worker carina_jobs)
