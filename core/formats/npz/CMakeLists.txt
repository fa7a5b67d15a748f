carina_library(npz carina_base)
