set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/tosa_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/tosa.fbs
  DEPENDS tosa.fbs)

carina_library(tosa carina_base flatbuffers::flatbuffers)
target_sources(carina_tosa PRIVATE ${generated}/tosa_generated.h)
# The tests write their files through the generated code.
target_include_directories(carina_tosa SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
