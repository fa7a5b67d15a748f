carina_library(weights carina_target)
# The inner loops are written for the vectoriser, which g++ turns on fully only at -O3.
target_compile_options(carina_weights PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
