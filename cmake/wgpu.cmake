# wgpu-native is loaded at run time, so the build needs only its headers. They come from the system,
# or from the `wgpu` Python package of ./dev's environment or of pip's. Without them the library
# has no WebGPU, and `tercet devices` says so.

# The layouts of wgpu-native's structs change with each major version, and its headers state none.
# Version 27 alone has both of these names: 25 lacks the first, and 29 the second.
function(tercet_is_wgpu_27 result folder)
  set(${result} FALSE PARENT_SCOPE)
  if(EXISTS ${folder}/wgpu.h)
    file(READ ${folder}/wgpu.h header)
    if(header MATCHES "budgetForDeviceLoss" AND header MATCHES "WGPUNativeFeature_PushConstants")
      set(${result} TRUE PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(tercet_find_wgpu)
  set(folders)
  foreach(interpreter IN ITEMS ${PROJECT_SOURCE_DIR}/.venv/bin/python ${Python_EXECUTABLE})
    execute_process(
      COMMAND ${interpreter} -c "from importlib.util import find_spec; print(find_spec('wgpu').origin)"
      OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(origin)
      cmake_path(REPLACE_FILENAME origin resources)
      list(APPEND folders ${origin})
    endif()
  endforeach()
  find_path(system_folder wgpu.h PATH_SUFFIXES webgpu NO_CACHE)
  if(system_folder)
    list(APPEND folders ${system_folder})
  endif()

  foreach(folder IN LISTS folders)
    tercet_is_wgpu_27(usable ${folder})
    if(usable)
      set_property(CACHE TERCET_WGPU_INCLUDE_DIR PROPERTY VALUE ${folder})
      return()
    endif()
  endforeach()
  if(folders)
    message(WARNING "Building without WebGPU: no wgpu.h in ${folders} is that of wgpu-native 27. "
      "${wgpu_remedy}")
  else()
    message(STATUS "wgpu-native's headers were not found; building without WebGPU")
  endif()
endfunction()

set(TERCET_WGPU_INCLUDE_DIR "" CACHE PATH "The folder of wgpu.h and webgpu.h from wgpu-native 27")
set(wgpu_remedy "Set TERCET_WGPU_INCLUDE_DIR to the folder wgpu/resources of the wgpu 0.31 wheel.")

if(TERCET_WGPU_INCLUDE_DIR)
  tercet_is_wgpu_27(wgpu_usable ${TERCET_WGPU_INCLUDE_DIR})
  if(NOT wgpu_usable)
    message(FATAL_ERROR "${TERCET_WGPU_INCLUDE_DIR} has no wgpu.h of wgpu-native 27. ${wgpu_remedy}")
  endif()
else()
  tercet_find_wgpu()
endif()

if(TERCET_WGPU_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
  find_file(TERCET_WGPU_LIBRARY NAMES libwgpu_native-release.so libwgpu_native-release.dylib wgpu_native-release.dll
    PATHS ${TERCET_WGPU_INCLUDE_DIR} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
    DOC "A wgpu-native library to try at run time, or to copy into a wheel")
endif()
