carina_test(conformance carina_verify carina_config $<TARGET_NAME_IF_EXISTS:carina_core>)
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/core/compile.cc)
  set_source_files_properties(compile_test.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()
