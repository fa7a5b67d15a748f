# Fails if a file below ROOT includes a project header that its level may not use, or if a folder of ROOT is no level.
# Each entry of LEVELS is "FOLDER: PATH...", where a path is a folder or a header below ROOT.
cmake_minimum_required(VERSION 3.25)
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/*.cc ${ROOT}/*.h)
list(FILTER files INCLUDE REGEX /)
foreach(file IN LISTS files)
  string(REGEX MATCH "^[^/]+" level ${file})
  set(entry ${LEVELS})
  list(FILTER entry INCLUDE REGEX "^${level}:")
  if(NOT entry)
    message(FATAL_ERROR "core/${level} is not among the levels in core/CMakeLists.txt")
  endif()
  string(REGEX REPLACE ":? +|:$" ";" allowed "${entry}")
  list(REMOVE_ITEM allowed "")
  list(JOIN allowed "|" allowed)

  # Generated headers are included without a folder.
  file(STRINGS ${ROOT}/${file} includes REGEX "^#include \".*/")
  list(FILTER includes EXCLUDE REGEX "\"core/(${allowed})[/\"]")
  foreach(include IN LISTS includes)
    message(SEND_ERROR "core/${file}: the level '${level}' may not have ${include}")
  endforeach()
endforeach()
