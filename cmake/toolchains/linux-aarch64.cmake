# Debian's cross compiler for Arm64 Linux.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT -fsigned-char) # As on x86-64, where the tests run.
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)
