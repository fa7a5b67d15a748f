# What the programs need of the operating system. The compiler itself does not use it.
carina_library(os carina_config)
target_link_libraries(carina_os PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O1)

# carina_start, where there is one, goes into each program and acts before its main().
if(WIN32)
  target_sources(carina_os PRIVATE windows/system.cc)
  set_source_files_properties(windows/system.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # For windows.h's macros.
  add_library(carina_start OBJECT windows/start.cc windows/program.rc)
else()
  target_sources(carina_os PRIVATE posix/system.cc)
  if(CARINA_STATIC AND LINUX)
    add_library(carina_start OBJECT posix/static_start.cc)
  endif()
endif()
