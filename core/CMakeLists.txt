carina_add_subdirectories()
carina_library(core carina_driver)

# The levels of the compiler, from the bottom up, each with all that its files may include from the others. The build
# fails on any other include. `check` judges the compiler's bytes, so it shares with it only the names of registers,
# the table of accelerators, and the front end that gives the reference graph.
set(levels
    "base:"
    "hardware: base"
    "config: base hardware/target"
    "formats: base hardware/target config"
    "graph: base hardware/target"
    "frontend: base config formats graph report.h"
    "layers: base hardware graph"
    "schedule: base hardware layers report.h"
    "emit: base hardware formats frontend layers schedule"
    "check: base hardware/isa hardware/target formats graph/ir frontend options.h"
    "driver: base hardware config formats graph frontend layers schedule emit check compile.h options.h report.h"
    "self_test: base hardware formats check driver compile.h options.h")
file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cc *.h)
add_custom_command(
  OUTPUT levels.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} "-DLEVELS=${levels}" -P ${PROJECT_SOURCE_DIR}/cmake/CheckLevels.cmake
  COMMAND ${CMAKE_COMMAND} -E touch levels.checked
  DEPENDS ${files} CMakeLists.txt ${PROJECT_SOURCE_DIR}/cmake/CheckLevels.cmake
  VERBATIM)
target_sources(carina_core PRIVATE levels.checked)
