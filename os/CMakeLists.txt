# What the programs need of the operating system. The compiler itself does not use it.
find_package(CLI11 CONFIG REQUIRED)

carina_library(os carina_config)
target_link_libraries(carina_os PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O1)
