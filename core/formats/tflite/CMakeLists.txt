set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/schema_generated.h ${generated}/schema_bfbs_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --binary --schema --bfbs-gen-embed -o ${generated}
          ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs
  DEPENDS schema.fbs)

carina_library(tflite carina_base flatbuffers::flatbuffers)
target_sources(carina_tflite PRIVATE ${generated}/schema_generated.h ${generated}/schema_bfbs_generated.h)
target_include_directories(carina_tflite SYSTEM PRIVATE ${generated})
