carina_test(boards carina_replay carina_self_test carina_display carina_test_programs ${CMAKE_DL_LIBS})
add_dependencies(boards_test programs)
# Generated C is loaded into the test, and calls the stand-in driver there.
target_link_options(boards_test PRIVATE "LINKER:--export-dynamic-symbol=ethosu_*,--export-dynamic-symbol=ETHOSU_*")
