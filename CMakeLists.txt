cmake_minimum_required(VERSION 3.22)
project(tercet VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Dense and sparse linear algebra on CPUs and GPUs")

option(TERCET_BUILD_CLI "Build the tercet command" ${PROJECT_IS_TOP_LEVEL})
option(TERCET_BUILD_PYTHON "Build the Python package" OFF)
option(TERCET_BUILD_TESTS "Build the tests" OFF)
option(TERCET_BUILD_FUZZERS "With the tests, build the fuzzers; needs Clang" OFF)
option(TERCET_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(TERCET_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# A build tree keeps working when it is moved.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/wgpu.cmake)

# The language level and warnings of every target of ours.
function(tercet_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${TERCET_WERROR}>:-Werror>)
endfunction()

add_subdirectory(src)

add_subdirectory(worker)

if(TERCET_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(TERCET_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(TERCET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
  add_subdirectory(tests/install)
endif()

if(SKBUILD AND TERCET_BUILD_PYTHON)
  include(cmake/wheel.cmake)
elseif(TERCET_INSTALL)
  include(cmake/install.cmake)
endif()
