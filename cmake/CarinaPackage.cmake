# What `cmake --install` and CPack add to the programs and libraries.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/Carina)
install(EXPORT CarinaPrograms NAMESPACE Carina:: DESTINATION ${package_dir})
install(EXPORT CarinaLibraries NAMESPACE Carina:: DESTINATION ${package_dir})
# A 32-bit firmware build uses the package too.
write_basic_package_version_file(CarinaConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/CarinaConfig.cmake cmake/CarinaAddModel.cmake ${PROJECT_BINARY_DIR}/CarinaConfigVersion.cmake
        DESTINATION ${package_dir})

# The public interface: what core/compile.h, core/config/config.h and the client's header include.
foreach(header client/library/compiler core/compile core/options core/report core/base/bytes core/base/edges
               core/base/error core/base/executor core/base/hwc core/config/config core/config/ini
               core/config/sections core/formats/formats core/hardware/target/accelerator core/hardware/target/cpu
               core/hardware/target/target proto/convert/status)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header}.h DESTINATION include/carina/${folder})
endforeach()
install(DIRECTORY proto/carina/v1 ${PROJECT_BINARY_DIR}/proto/carina/v1 DESTINATION include/carina/carina
        FILES_MATCHING PATTERN *.h PATTERN *.proto)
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
