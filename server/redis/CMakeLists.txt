find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

carina_library(redis carina_store carina_net PkgConfig::hiredis)
