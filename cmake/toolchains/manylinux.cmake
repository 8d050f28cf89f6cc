# For wheels: conda-forge's GCC on glibc 2.28, from the environment that TERCET_TOOLCHAIN names.
set(CMAKE_C_COMPILER $ENV{TERCET_TOOLCHAIN}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER $ENV{TERCET_TOOLCHAIN}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)
# The C++ library of such a system is older than C++20. Ours is hidden, so that it meets no other.
foreach(kind IN ITEMS EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,ALL")
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/own_libraries.cmake)
# Where Python's headers and nanobind are.
list(APPEND CMAKE_FIND_ROOT_PATH $ENV{TERCET_PYTHON_PREFIX})
