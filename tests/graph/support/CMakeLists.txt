carina_library(test_graphs carina_passes GTest::gtest)
