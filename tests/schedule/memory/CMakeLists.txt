carina_test(memory carina_memory)
