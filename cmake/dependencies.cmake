# Each dependency comes from the system if it is there, else from a pinned release, linked statically.

include(FetchContent)

# Builds `target` from a commit of a GitHub repository, and names it `alias`. The remaining
# arguments are options of that project to turn off.
function(tercet_fetch name repository commit target alias)
  message(STATUS "${name} is not installed; building it from ${repository}")
  # With no CMakeLists.txt in SOURCE_SUBDIR this only downloads, so that the project can be added
  # below without its other targets and its install rules.
  FetchContent_Declare(${name}
    GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${commit} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source BINARY_DIR binary)

  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # CMake 4 refuses a project that asks for less
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  foreach(option IN ITEMS BUILD_SHARED_LIBS BUILD_TESTING ${ARGN})
    set(${option} OFF)
  endforeach()
  add_subdirectory(${source} ${binary} EXCLUDE_FROM_ALL)

  get_target_property(headers ${target} INTERFACE_INCLUDE_DIRECTORIES)
  set_target_properties(${target} PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "${headers}")
  if(NOT TARGET ${alias})
    add_library(${alias} ALIAS ${target})
  endif()
endfunction()

# Sets TERCET_<NAME>_INCLUDE_DIR for a library that is only headers. A download has `header` in
# `folder`, and the remaining arguments are folders in which a system may have it.
function(tercet_find_headers name header repository commit folder)
  string(TOUPPER TERCET_${name}_INCLUDE_DIR result)
  find_path(${result} ${header} PATH_SUFFIXES ${ARGN})
  if(NOT ${result})
    message(STATUS "${name} is not installed; fetching it")
    FetchContent_Declare(tercet_${name}
      GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${commit} SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(tercet_${name})
    set(${result} ${tercet_${name}_SOURCE_DIR}/${folder} PARENT_SCOPE)
  endif()
endfunction()

find_package(Threads REQUIRED)

find_package(ZLIB QUIET)
if(NOT TARGET ZLIB::ZLIB) # 1.3.1
  tercet_fetch(zlib madler/zlib 51b7f2abdade71cd9bb0e7a373ef2610ec6f9daf zlibstatic ZLIB::ZLIB
    ZLIB_BUILD_EXAMPLES)
  # Where a fetched libarchive looks for it.
  set(ZLIB_INCLUDE_DIR ${FETCHCONTENT_BASE_DIR}/zlib-src)
  set(ZLIB_LIBRARY zlibstatic)
  # Its zconf.h is generated.
  target_include_directories(zlibstatic SYSTEM PUBLIC ${ZLIB_INCLUDE_DIR} ${FETCHCONTENT_BASE_DIR}/zlib-build)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/libarchive.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/orderings.cmake)

find_package(fmt 8 QUIET)
if(NOT TARGET fmt::fmt) # 11.2.0
  tercet_fetch(fmt fmtlib/fmt 40626af88bd7df9a5fb80be7b25ac85b122d6c21 fmt fmt::fmt FMT_INSTALL)
endif()

find_package(hwy 1.0 QUIET)
if(NOT TARGET hwy::hwy) # 1.0.7
  tercet_fetch(hwy google/highway ba0900a4957b929390ab73827235557959234fea hwy hwy::hwy
    HWY_ENABLE_EXAMPLES HWY_ENABLE_TESTS)
  add_library(hwy::hwy_contrib ALIAS hwy_contrib) # the vectorized sort
endif()

# Eigen is only headers.
find_path(TERCET_EIGEN_INCLUDE_DIR signature_of_eigen3_matrix_library PATH_SUFFIXES eigen3)
if(TERCET_EIGEN_INCLUDE_DIR)
  file(STRINGS ${TERCET_EIGEN_INCLUDE_DIR}/Eigen/src/SparseLU/SparseLU.h eigen_has_adjoint_solves
    REGEX solveTransposedInPlace) # since 3.4
endif()
if(NOT eigen_has_adjoint_solves) # 3.4.0
  message(STATUS "Eigen 3.4 is not installed; fetching it")
  FetchContent_Declare(tercet_eigen GIT_REPOSITORY https://gitlab.com/libeigen/eigen.git
    GIT_TAG 3147391d946bb4b6c68edd901f2add6ac1f31f8c SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(tercet_eigen)
  set(TERCET_EIGEN_INCLUDE_DIR ${tercet_eigen_SOURCE_DIR})
endif()

# Debian 12 has pocketfft in the package gemmi-dev.
tercet_find_headers(pocketfft pocketfft_hdronly.h
  mreineck/pocketfft 33ae5dc94c9cdc7f1c78346504a85de87cadaa12 . pocketfft gemmi/third_party)
# fast_float is quicker than the standard library's `from_chars`.
tercet_find_headers(fast_float fast_float/fast_float.h
  fastfloat/fast_float 50a80a73ab2ab256ba1c3bf86923ddd8b4202bc7 include)
tercet_find_headers(json nlohmann/json_fwd.hpp # 3.11.3
  nlohmann/json 9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03 include)
tercet_find_headers(utfcpp utf8.h # 4.0.6
  nemtrif/utfcpp b26a5f718f4f370af1852a0d5c6ae8fa031ba7d0 source)
tercet_find_headers(xxhash xxhash.h # 0.8.2
  Cyan4973/xxHash bbb27a5efb85b92a0486cf361a8635715a53f6ba .)

if(TERCET_BUILD_CLI)
  find_package(CLI11 2.1 QUIET)
  if(NOT TARGET CLI11::CLI11) # 2.5.0
    tercet_fetch(cli11 CLIUtils/CLI11 4160d259d961cd393fd8d67590a8c7d210207348 CLI11 CLI11::CLI11)
  endif()
endif()
