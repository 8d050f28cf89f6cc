# The binaries of the wheel. Each finds the others relative to itself.

function(tercet_add_to_wheel target folder rpath)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${rpath})
  install(TARGETS ${target} DESTINATION ${folder} COMPONENT wheel)
endfunction()

tercet_add_to_wheel(tercet_python tercet $ORIGIN/lib)
install(DIRECTORY ${PROJECT_BINARY_DIR}/python/tercet/_core DESTINATION tercet COMPONENT wheel) # stubs
tercet_add_to_wheel(tercet tercet/lib $ORIGIN)
if(TARGET tercet_worker)
  tercet_add_to_wheel(tercet_worker tercet/lib $ORIGIN)
endif()
tercet_add_to_wheel(tercet_cli tercet/bin $ORIGIN/../lib)

# A static libstdc++ may destroy thread-local objects after Python has forgotten their thread, and a
# supervisor's threads would then abort as they end. glibc's own function destroys them before.
if(CMAKE_MODULE_LINKER_FLAGS MATCHES "-static-libstdc")
  file(CONFIGURE OUTPUT thread_exit.cpp CONTENT [[
extern "C" int __cxa_thread_atexit_impl(void (*)(void*), void*, void*);
extern "C" int __cxa_thread_atexit(void (*destroy)(void*), void* object, void* library) noexcept {
  return __cxa_thread_atexit_impl(destroy, object, library);
}
]])
  target_sources(tercet_python PRIVATE ${PROJECT_BINARY_DIR}/thread_exit.cpp)
endif()

# Every Linux has zlib, but not these. A wheel holds no links, so each takes the name that the
# loader asks for.
foreach(dependency IN ITEMS fmt::fmt hwy::hwy hwy::hwy_contrib)
  get_target_property(type ${dependency} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:${dependency}> RENAME $<TARGET_SONAME_FILE_NAME:${dependency}>
      DESTINATION tercet/lib COMPONENT wheel)
  endif()
endforeach()
if(TERCET_METIS MATCHES "\\.so$")
  file(REAL_PATH ${TERCET_METIS} metis)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${metis} OUTPUT_VARIABLE headers
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
  install(FILES ${metis} RENAME ${CMAKE_MATCH_1} DESTINATION tercet/lib COMPONENT wheel)
endif()

# Its own copy of wgpu-native leaves a user free to have any version of the `wgpu` package.
if(TERCET_WGPU_LIBRARY)
  install(FILES ${TERCET_WGPU_LIBRARY} RENAME libwgpu_native.so DESTINATION tercet/lib COMPONENT wheel)
endif()

# The licence of each library in the wheel: the first of the files that exists, which are those of a
# fetched copy and of Debian's package.
function(tercet_add_licence name)
  foreach(file IN LISTS ARGN)
    if(EXISTS ${file})
      file(REAL_PATH ${file} file)
      install(FILES ${file} RENAME ${name}.txt DESTINATION tercet/licenses COMPONENT wheel)
      return()
    endif()
  endforeach()
  set(severity WARNING)
  if(TERCET_REQUIRE_LICENCES)
    set(severity FATAL_ERROR)
  endif()
  message(${severity} "No licence text of ${name} was found; add it before passing the wheel on")
endfunction()

set(fetched ${FETCHCONTENT_BASE_DIR})
tercet_add_licence(highway ${fetched}/hwy-src/LICENSE /usr/share/doc/libhwy-dev/copyright)
tercet_add_licence(fmt ${fetched}/fmt-src/LICENSE ${fetched}/fmt-src/LICENSE.rst
  /usr/share/doc/libfmt-dev/copyright)
if(TARGET zlibstatic)
  tercet_add_licence(zlib ${fetched}/zlib-src/LICENSE)
endif()
if(CMAKE_SHARED_LINKER_FLAGS MATCHES "-static-libstdc")
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compilers)
  tercet_add_licence(libstdc++ ${compilers}/../share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION)
endif()
tercet_add_licence(fast_float ${fetched}/tercet_fast_float-src/LICENSE-MIT
  /usr/share/doc/libfast-float-dev/copyright)
tercet_add_licence(libarchive ${fetched}/libarchive-src/COPYING /usr/share/doc/libarchive-dev/copyright)
tercet_add_licence(nlohmann-json ${fetched}/tercet_json-src/LICENSE.MIT
  /usr/share/doc/nlohmann-json3-dev/copyright)
tercet_add_licence(utfcpp ${fetched}/tercet_utfcpp-src/LICENSE /usr/share/doc/libutfcpp-dev/copyright)
tercet_add_licence(xxhash ${fetched}/tercet_xxhash-src/LICENSE /usr/share/doc/libxxhash-dev/copyright)
tercet_add_licence(cli11 ${fetched}/cli11-src/LICENSE /usr/share/doc/libcli11-dev/copyright)
tercet_add_licence(eigen ${TERCET_EIGEN_INCLUDE_DIR}/COPYING.MPL2 /usr/share/doc/libeigen3-dev/copyright)
tercet_add_licence(amd ${fetched}/tercet_suitesparse-src/AMD/Doc/License.txt
  /usr/share/doc/libsuitesparse-dev/copyright)
tercet_add_licence(colamd ${fetched}/tercet_suitesparse-src/COLAMD/Doc/License.txt
  /usr/share/doc/libsuitesparse-dev/copyright)
tercet_add_licence(metis ${fetched}/tercet_metis-src/src/LICENSE.txt /usr/share/doc/libmetis-dev/copyright)
tercet_add_licence(pocketfft ${TERCET_POCKETFFT_INCLUDE_DIR}/LICENSE.md
  ${TERCET_POCKETFFT_INCLUDE_DIR}/pocketfft_hdronly.h)
if(TERCET_WGPU_LIBRARY)
  tercet_add_licence(wgpu-native ${PROJECT_SOURCE_DIR}/LICENSE) # Apache-2.0, as Tercet's is
endif()
get_directory_property(nanobind_package DIRECTORY python DEFINITION nanobind_DIR)
cmake_path(GET nanobind_package PARENT_PATH nanobind_package)
file(GLOB nanobind_licence ${nanobind_package}-*.dist-info/licenses/LICENSE)
tercet_add_licence(nanobind ${nanobind_licence})
