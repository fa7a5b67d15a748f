# ONNX's own schema. It is the same on every platform, so a cross build takes the host's.
find_file(CARINA_ONNX_SCHEMA onnx/onnx.proto PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# In a package of ours, so that a program can link both Carina and ONNX.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(READ ${CARINA_ONNX_SCHEMA} schema)
string(REPLACE "package onnx;" "package carina.onnx.wire;" schema "${schema}")
file(CONFIGURE OUTPUT ${generated}/carina_onnx.proto CONTENT "${schema}" @ONLY)

add_library(carina_onnx_wire STATIC)
protobuf_generate(TARGET carina_onnx_wire PROTOS ${generated}/carina_onnx.proto APPEND_PATH PROTOC_OUT_DIR ${generated})
target_compile_features(carina_onnx_wire PUBLIC cxx_std_20)
target_compile_options(carina_onnx_wire PRIVATE -O1)
set_target_properties(carina_onnx_wire PROPERTIES UNITY_BUILD OFF)
target_include_directories(carina_onnx_wire SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(carina_onnx_wire PUBLIC carina_protobuf)
carina_export(carina_onnx_wire CarinaLibraries)

carina_library(onnx carina_base carina_onnx_wire)
