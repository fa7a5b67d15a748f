carina_library(sim carina_isa)
# The inner loops are written for the vectoriser, which g++ turns on fully only at -O3.
target_compile_options(carina_sim PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
