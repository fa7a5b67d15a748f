add_compile_options(${CARINA_SERVER_FLAGS})
add_link_options(${CARINA_SERVER_FLAGS})

carina_add_subdirectories()
