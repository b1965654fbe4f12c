add_component(test_support PUBLIC fg_graph fg_reference GTest::gtest)

# Unlike the tests, the generator has loops over elements.
target_compile_options(fg_test_support PRIVATE -O1)
