carina_test(tflite carina_tflite)
