# Bundles the dashboard into the binary folder, from which the server embeds it. The source folder is left untouched.
if(NOT CARINA_BUILD_SERVER)
  return()
endif()
find_program(CARINA_NPM npm REQUIRED)

set(manifests package.json package-lock.json .npmrc)
list(TRANSFORM manifests PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT node_modules/.package-lock.json
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  COMMAND ${CARINA_NPM} ci --omit=dev --loglevel=error
  DEPENDS ${manifests})

file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/carina/v1/*.proto)
set(messages ${CMAKE_CURRENT_BINARY_DIR}/node_modules/carina-proto)
add_custom_command(
  OUTPUT ${messages}/carina/v1/compiler.ts
  COMMAND ${CMAKE_COMMAND} -E env PROTOC=$<TARGET_FILE:protobuf::protoc> node ${CMAKE_CURRENT_SOURCE_DIR}/generate.js
          ${PROJECT_SOURCE_DIR}/proto
  DEPENDS generate.js ${protos} ${CMAKE_CURRENT_BINARY_DIR}/node_modules/.package-lock.json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(src ${CMAKE_CURRENT_SOURCE_DIR}/src)
add_custom_command(
  OUTPUT pages/app.js pages/app.css pages/index.html pages/icon.svg
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${CMAKE_CURRENT_BINARY_DIR}/node_modules node_modules/.bin/esbuild
          ${src}/app.tsx ${src}/app.css --bundle --minify --target=es2022 --outdir=pages --log-level=warning
          --alias:carina-proto=${messages}
  COMMAND ${CMAKE_COMMAND} -E copy ${src}/index.html ${src}/icon.svg pages
  DEPENDS ${sources} ${messages}/carina/v1/compiler.ts)
add_custom_target(carina_dashboard DEPENDS pages/app.js)
