carina_library(lower carina_ir carina_program carina_timing)
# GCC 12 sees an overread in boost::container::small_vector's move that cannot happen.
target_compile_options(carina_lower PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread>)
