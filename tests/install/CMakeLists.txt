# A program outside the project, built the two ways that users take.

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set(consumer ${CMAKE_CURRENT_SOURCE_DIR}/consumer)
set(toolchain -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS})

if(TERCET_INSTALL)
  add_test(NAME install
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME install.find_package
    COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${consumer} installed
      --build-generator ${CMAKE_GENERATOR}
      --build-options ${toolchain} -DCMAKE_PREFIX_PATH=${prefix}
      --test-command consumer cuda)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(install.find_package PROPERTIES FIXTURES_REQUIRED installed
    ENVIRONMENT "TERCET_CUDA_DRIVER=$<TARGET_FILE:cuda_emulator>;TERCET_NVRTC=$<TARGET_FILE:cuda_emulator>")
  if(TARGET tercet_cli)
    add_test(NAME install.command COMMAND ${prefix}/${CMAKE_INSTALL_BINDIR}/tercet devices)
    set_tests_properties(install.command PROPERTIES FIXTURES_REQUIRED installed)
  endif()
endif()

# This compiles the library again. The compiler's cache has it all if the options are the same, the
# folder is as deep as this build's, and a process of its own configures, since that alters the locale.
set(fetched ${PROJECT_BINARY_DIR}-fetched)
add_test(NAME install.fetch_content.configure
  COMMAND ${CMAKE_COMMAND} -S ${consumer} -B ${fetched} -G ${CMAKE_GENERATOR} ${toolchain}
    -DTERCET_SOURCE=${PROJECT_SOURCE_DIR} -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
    -DTERCET_WERROR=${TERCET_WERROR} -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})
add_test(NAME install.fetch_content.build COMMAND ${CMAKE_COMMAND} --build ${fetched})
add_test(NAME install.fetch_content COMMAND ${fetched}/consumer)
set_tests_properties(install.fetch_content.configure PROPERTIES FIXTURES_SETUP fetched)
set_tests_properties(install.fetch_content.build PROPERTIES FIXTURES_REQUIRED fetched
  FIXTURES_SETUP built)
set_tests_properties(install.fetch_content PROPERTIES FIXTURES_REQUIRED built)
