# Debian's MinGW-w64, in the variant that has std::thread.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
# g++ does not align AVX's registers on this system's stack, so no move may count on it. A unity build has more sections
# than a plain object file holds.
set(CMAKE_CXX_FLAGS_INIT "-Wa,-muse-unaligned-vector-move,-mbig-obj -D_WIN32_WINNT=0x0A00")
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--stack,8388608) # For each thread, as on Linux.
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)
