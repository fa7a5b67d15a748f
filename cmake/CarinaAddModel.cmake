# carina_add_model(TARGET NAME name MODEL file [OPTIONS option...] [DEPENDS file...])
#
# Compiles MODEL at build time into name.h and name.json, and lets TARGET include the header. OPTIONS are those of
# `carina compile`, so a missed gate fails the build. DEPENDS lists further inputs, such as a --config file. Paths
# start from the current source folder.
function(carina_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;MODEL" "OPTIONS;DEPENDS")
  if(NOT arg_NAME OR NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: carina_add_model(TARGET NAME name MODEL file [OPTIONS option...] [DEPENDS file...])")
  endif()
  if(TARGET Carina::carina)
    set(program Carina::carina)
  else()
    find_program(CARINA_PROGRAM carina REQUIRED NO_CMAKE_FIND_ROOT_PATH)
    set(program ${CARINA_PROGRAM})
  endif()
  get_filename_component(model ${arg_MODEL} ABSOLUTE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_models)
  add_custom_command(
    OUTPUT ${folder}/${arg_NAME}.h ${folder}/${arg_NAME}.json
    COMMAND ${program} compile ${model} --quiet --header ${folder}/${arg_NAME}.h --report ${folder}/${arg_NAME}.json
            ${arg_OPTIONS}
    DEPENDS ${program} ${model} ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${arg_NAME}.h)
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
