carina_library(config carina_target)

# The presets are the files of boards/, which built_in.cc includes as strings.
file(GLOB boards CONFIGURE_DEPENDS boards/*.ini)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${boards})
foreach(board IN LISTS boards)
  cmake_path(GET board FILENAME name)
  file(READ ${board} text)
  string(APPEND entries "{\"${name}\", R\"board(${text})board\"},\n")
endforeach()
file(CONFIGURE OUTPUT board_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(carina_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
