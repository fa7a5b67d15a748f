carina_test(vela carina_artifact carina_test_programs)
add_dependencies(vela_test carina-vela carina-server)

add_test(NAME VelaPackage COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/package_test.py)
set_tests_properties(VelaPackage PROPERTIES
  ENVIRONMENT "CARINA_VELA=$<TARGET_FILE:carina-vela>;PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python;CARINA_SERVER=")
