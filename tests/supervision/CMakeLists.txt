add_executable(tercet_supervision_tests faults.cpp jobs.cpp)
tercet_configure(tercet_supervision_tests)
target_compile_options(tercet_supervision_tests PRIVATE -O0)
# For the layout of a worker's channel, into which the tests write malformed messages.
target_include_directories(tercet_supervision_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tercet_supervision_tests PRIVATE tercet_test_support)

function(tercet_test_supervision name device)
  add_test(NAME supervision.${name} COMMAND tercet_supervision_tests --gtest_brief=1)
  set_tests_properties(supervision.${name} PROPERTIES
    ENVIRONMENT "TERCET_TEST_DEVICE=${device};${ARGN}" SKIP_RETURN_CODE 77)
endfunction()

tercet_test_supervision(cpu cpu)
tercet_test_supervision(cuda cuda)
tercet_test_supervision(cuda.emulated cuda TERCET_TEST_REQUIRE_DEVICE=1 ${emulated})
tercet_test_supervision(webgpu webgpu TERCET_TEST_REQUIRE_DEVICE=1)

add_test(NAME supervision.soak.cuda.emulated COMMAND tercet_soak cuda 300 20)
set_tests_properties(supervision.soak.cuda.emulated PROPERTIES ENVIRONMENT "${emulated}")
add_test(NAME supervision.soak.webgpu COMMAND tercet_soak webgpu 300 10)
# The address sanitizer holds back freed memory, which the soak would take for growth.
set_property(TEST supervision.soak.cuda.emulated supervision.soak.webgpu APPEND
  PROPERTY ENVIRONMENT ASAN_OPTIONS=quarantine_size_mb=8)
