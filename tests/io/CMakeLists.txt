add_executable(tercet_io_tests read_test.cpp write_test.cpp $<$<BOOL:${UNIX}>:posix_test.cpp>)
tercet_configure(tercet_io_tests)
target_link_libraries(tercet_io_tests PRIVATE tercet::tercet GTest::gtest_main ZLIB::ZLIB)
# The time is spent in the library, and optimizing the tests would only slow the build.
target_compile_options(tercet_io_tests PRIVATE -O0)
add_test(NAME io COMMAND tercet_io_tests)
