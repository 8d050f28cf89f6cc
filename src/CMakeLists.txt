file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(WIN32)
  set(other_systems posix|linux|darwin)
elseif(APPLE)
  set(other_systems linux|windows)
else()
  set(other_systems darwin|windows|not_linux)
endif()
list(FILTER sources EXCLUDE REGEX "/src/platform/(${other_systems})/")

# GPU kernels are compiled at run time, from text that the library carries.
set(kernel_patterns core/number.hpp backend/math/*.hpp)
if(TERCET_WITH_CUDA)
  list(APPEND kernel_patterns
    backend/cuda/*.cu backend/cuda/*.cuh backend/cuda/common/arguments.hpp backend/gpu/sizes.hpp
    backend/gpu/boxes.hpp)
endif()
if(TERCET_WITH_WEBGPU)
  list(APPEND kernel_patterns backend/webgpu/*.wgsl)
endif()
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${kernel_patterns})
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.cpp -DROOT=${CMAKE_CURRENT_SOURCE_DIR}
          "-DFILES=${kernel_files}" -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMENT "Embedding the GPU kernels"
  VERBATIM)

set_property(SOURCE io/archive/read.cpp
  PROPERTY COMPILE_OPTIONS -I${TERCET_LIBARCHIVE_INCLUDE_DIR} -DLIBARCHIVE_STATIC)

# Only this file may include Eigen, which is slow to compile.
set_property(SOURCE solvers/eigen/schur.cpp
  PROPERTY COMPILE_OPTIONS -isystem${TERCET_EIGEN_INCLUDE_DIR})

set(ordering_includes ${TERCET_SUITESPARSE_INCLUDE_DIRS} ${TERCET_METIS_INCLUDE_DIR})
list(TRANSFORM ordering_includes PREPEND -I)
set_property(SOURCE solvers/direct/order/libraries.cpp
  PROPERTY COMPILE_OPTIONS ${ordering_includes})

set_property(SOURCE backend/cpu/fourier/fourier.cpp
  PROPERTY COMPILE_OPTIONS -isystem${TERCET_POCKETFFT_INCLUDE_DIR})

if(TERCET_WGPU_LIBRARY AND NOT SKBUILD) # pip's build environment does not last
  set_property(SOURCE backend/webgpu/native/library.cpp
    PROPERTY COMPILE_DEFINITIONS TERCET_WGPU_LIBRARY="${TERCET_WGPU_LIBRARY}")
endif()

set(core ${sources})
list(FILTER core EXCLUDE REGEX "/src/worker/[a-z_]+.cpp$|/src/backend/(absent|cuda|webgpu|vendor)/|/serve.cpp$")
# Only the CPU's kernels and the readers' inner loops repay the time that -O3 takes.
set(hot_files "/backend/cpu/|/io/(matrix_market|table)/read")
set(hot ${core})
list(FILTER hot INCLUDE REGEX ${hot_files})
list(FILTER core EXCLUDE REGEX ${hot_files})
tercet_unite(hot)
tercet_unite(core)
set_property(SOURCE ${hot} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# LAPACK stays, since the CPU's routines for general matrices are written on it.
add_library(tercet SHARED ${hot} ${core} backend/vendor/lapack.cpp ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
add_library(tercet::tercet ALIAS tercet)
tercet_configure(tercet)
set_target_properties(tercet PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

if(WIN32)
  # GCC cannot align Windows' stack beyond 16 bytes, and yet spills wider vectors with aligned moves.
  target_compile_options(tercet PRIVATE -DTERCET_EXPORTS -Wa,-mbig-obj,-muse-unaligned-vector-move)
elseif(NOT APPLE)
  # Neither a static dependency nor an instance of a standard template is exported.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(tercet PRIVATE LINKER:--version-script=${exports})
  # Its calls of its own public functions are then direct, and can be inlined.
  target_link_options(tercet PRIVATE LINKER:-Bsymbolic-functions)
  target_compile_options(tercet PRIVATE -fno-semantic-interposition)
  set_target_properties(tercet PROPERTIES LINK_DEPENDS ${exports})
endif()

target_include_directories(tercet
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tercet PRIVATE fmt::fmt hwy::hwy hwy::hwy_contrib tercet_libarchive ZLIB::ZLIB
  tercet_suitesparse tercet_metis Threads::Threads ${CMAKE_DL_LIBS})

# Integers wrap, as NumPy's do. Multiply-adds are fused only where the source says so, so that the
# bits of a result do not depend on how the compiler split a loop.
target_compile_options(tercet PRIVATE -fwrapv -ffp-contract=off -fno-math-errno
  $<$<CONFIG:Release>:-O2>)
# GCC takes a file that a unit includes for a header, where it would warn of a private type's use.
target_compile_options(tercet PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

target_compile_definitions(tercet PRIVATE
  TERCET_VERSION="${PROJECT_VERSION}"
  # One target for each vector width; the others would add build time and no speed.
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")

tercet_precompile(tercet <algorithm> <atomic> <chrono> <complex> <condition_variable> <filesystem>
  <functional> <map> <memory> <mutex> <ranges> <fmt/format.h>)

target_include_directories(tercet SYSTEM PRIVATE ${TERCET_FAST_FLOAT_INCLUDE_DIR}
  ${TERCET_JSON_INCLUDE_DIR} ${TERCET_UTFCPP_INCLUDE_DIR} ${TERCET_XXHASH_INCLUDE_DIR})

# A part that can be left out is an object library, tercet_<name>_objects. Without it, the library
# has backend/absent/<name>.cpp, which tells why the part cannot be used.
function(tercet_add_part name wanted)
  if(NOT wanted)
    target_sources(tercet PRIVATE backend/absent/${name}.cpp)
    return()
  endif()
  set(part tercet_${name}_objects)
  set(${name} ${ARGN})
  tercet_unite(${name})
  add_library(${part} OBJECT ${${name}})
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  tercet_configure(${part})
  target_compile_options(${part} PRIVATE $<TARGET_PROPERTY:tercet,COMPILE_OPTIONS>)
  target_include_directories(${part} PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${part} PRIVATE fmt::fmt)
  target_sources(tercet PRIVATE $<TARGET_OBJECTS:${part}>)

  get_target_property(precompiled tercet PRECOMPILE_HEADERS)
  if(precompiled AND parts)
    list(GET parts 0 first)
    target_precompile_headers(${part} REUSE_FROM ${first})
  elseif(precompiled)
    target_precompile_headers(${part} PRIVATE ${precompiled})
  endif()
  set(parts ${parts} ${part} PARENT_SCOPE)
endfunction()

set(parts)
file(GLOB worker_sources worker/*.cpp backend/interface/serve.cpp)
foreach(gpu IN ITEMS cuda webgpu)
  file(GLOB_RECURSE ${gpu}_sources backend/${gpu}/*.cpp)
  # Its driver's two ends of the channel.
  list(FILTER ${gpu}_sources EXCLUDE REGEX "/remote.cpp$")
  string(TOUPPER ${gpu} option)
  if(TERCET_WITH_${option})
    list(APPEND worker_sources backend/${gpu}/remote.cpp)
  endif()
endforeach()
file(GLOB nvidia_sources backend/vendor/*.cpp)
list(FILTER nvidia_sources EXCLUDE REGEX "/lapack.cpp$")

# Each has macros of its own, and a library's own names.
set_property(SOURCE ${nvidia_sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

tercet_add_part(cuda ${TERCET_WITH_CUDA} ${cuda_sources})
tercet_add_part(nvidia ${TERCET_WITH_NVIDIA_LIBRARIES} ${nvidia_sources})
tercet_add_part(webgpu ${TERCET_WITH_WEBGPU} ${webgpu_sources})
tercet_add_part(worker ${TERCET_WITH_WORKER} ${worker_sources})
if(TERCET_WITH_WEBGPU)
  target_include_directories(tercet_webgpu_objects SYSTEM PRIVATE ${TERCET_WGPU_INCLUDE_DIR})
endif()
# For a program that links the library's objects themselves.
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
set_property(TARGET tercet PROPERTY TERCET_OBJECTS $<TARGET_OBJECTS:tercet> ${parts})
