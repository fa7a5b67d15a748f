carina_library(import carina_ir carina_tflite)
