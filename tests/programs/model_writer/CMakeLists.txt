# For the dashboard's tests, which are not in C++.
carina_program(carina-heavy-model carina_test_programs)
