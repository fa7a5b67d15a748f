# The Python that has NumPy came from where the compiler did, Debian or conda, and need not be the first on the PATH.
file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH folder)
find_program(CARINA_PYTHON python3 HINTS ${folder} /usr/bin)
if(NOT CARINA_PYTHON)
  set(CARINA_PYTHON /usr/bin/python3) # './dev test' will install it.
endif()

foreach(name api schema)
  add_test(NAME Python.${name} COMMAND ${CARINA_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Python.${name} PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python;CARINA_SERVER="
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:$<TARGET_FILE_DIR:carina>)
endforeach()
