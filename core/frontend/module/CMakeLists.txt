carina_library(module carina_tflite)
