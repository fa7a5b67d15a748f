carina_library(convert carina_proto carina_config carina_firmware carina_os carina_core carina_replay)
target_compile_definitions(carina_convert PRIVATE CARINA_VERSION="${PROJECT_VERSION}")
if(CARINA_GRPC)
  target_link_libraries(carina_convert PUBLIC carina_grpc_libraries) # They include OpenSSL.
else()
  carina_leave_out(digest.cc)
endif()
