# A cached result is good for as long as the sources that made it are the same.
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/* ${PROJECT_SOURCE_DIR}/proto/*)
add_custom_command(
  OUTPUT fingerprint.cc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -P
          ${PROJECT_SOURCE_DIR}/cmake/Fingerprint.cmake
  DEPENDS ${compiler_sources} ${PROJECT_SOURCE_DIR}/cmake/Fingerprint.cmake)

set(pages ${PROJECT_BINARY_DIR}/client/web/pages)
add_custom_command(
  OUTPUT dashboard.cc
  COMMAND ${CMAKE_COMMAND} -DPAGES=${pages} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedPages.cmake
  DEPENDS carina_dashboard ${pages}/app.js ${PROJECT_SOURCE_DIR}/cmake/EmbedPages.cmake)
set_source_files_properties(fingerprint.cc dashboard.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(carina-server main.cc secrets.cc settings.cc fingerprint.cc dashboard.cc)
carina_compile_options(carina-server)
target_link_libraries(carina-server PRIVATE carina_http carina_redis carina_rpc carina_worker)
if(CARINA_STATIC)
  carina_link_alone(carina-server)
endif()
add_dependencies(programs carina-server)
install(TARGETS carina-server COMPONENT programs)
