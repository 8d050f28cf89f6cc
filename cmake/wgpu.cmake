# wgpu-native is loaded at run time, so the build needs only its headers. They come from the system,
# or from the `wgpu` Python package of ./dev's environment or of pip's. Without them the library
# has no WebGPU, and `tercet devices` says so.

set(wgpu_hints)
foreach(interpreter IN ITEMS ${PROJECT_SOURCE_DIR}/.venv/bin/python ${Python_EXECUTABLE})
  execute_process(
    COMMAND ${interpreter} -c "from importlib.util import find_spec; print(find_spec('wgpu').origin)"
    OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(origin)
    cmake_path(REPLACE_FILENAME origin resources)
    list(APPEND wgpu_hints ${origin})
  endif()
endforeach()

find_path(TERCET_WGPU_INCLUDE_DIR wgpu.h HINTS ${wgpu_hints} PATH_SUFFIXES webgpu
  DOC "The folder of wgpu.h and webgpu.h from wgpu-native 27")
if(NOT TERCET_WGPU_INCLUDE_DIR)
  message(STATUS "wgpu-native's headers were not found; building without WebGPU")
elseif(NOT SKBUILD) # pip's build environment does not last, so a wheel must not look there
  find_file(TERCET_WGPU_LIBRARY libwgpu_native-release.so
    PATHS ${TERCET_WGPU_INCLUDE_DIR} NO_DEFAULT_PATH
    DOC "A wgpu-native library to try at run time")
endif()
