carina_add_subdirectories()
