# What `cmake --install` and CPack add to the programs and libraries.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/Carina)
install(EXPORT CarinaPrograms NAMESPACE Carina:: DESTINATION ${package_dir})
install(EXPORT CarinaLibraries NAMESPACE Carina:: DESTINATION ${package_dir})
# A 32-bit firmware build uses the package too.
write_basic_package_version_file(CarinaConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/CarinaConfig.cmake cmake/CarinaAddModel.cmake ${PROJECT_BINARY_DIR}/CarinaConfigVersion.cmake
        DESTINATION ${package_dir})

install(DIRECTORY core proto ${PROJECT_BINARY_DIR}/proto/carina DESTINATION include/carina
        FILES_MATCHING PATTERN *.h PATTERN *.proto)
install(FILES client/library/compiler.h DESTINATION include/carina/client/library)
install(FILES deploy/systemd/carina-server.service DESTINATION lib/systemd/system)
install(DIRECTORY docs DESTINATION share/doc/carina)
install(FILES README.md LICENSE DESTINATION share/doc/carina)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME carina)
  set(CPACK_PACKAGE_CONTACT "The Carina project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libboost-dev, libflatbuffers-dev, libfmt-dev, libgrpc++-dev, libprotobuf-dev")
  include(CPack)
endif()
