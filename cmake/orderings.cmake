# Defines tercet_suitesparse, which is SuiteSparse's AMD and COLAMD, and tercet_metis. They add no
# include folder, since SuiteSparse's also has the headers of packages under the GPL. The files that
# use them take TERCET_SUITESPARSE_INCLUDE_DIRS and TERCET_METIS_INCLUDE_DIR.

# Downloads a release, and sets `source` to its folder.
function(tercet_download name repository revision)
  message(STATUS "${name} is not installed; building it from ${repository}")
  FetchContent_Declare(tercet_${name} GIT_REPOSITORY https://github.com/${repository}.git
    GIT_TAG ${revision} ${ARGN} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(tercet_${name})
  set(source ${tercet_${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# A static library of the C files that match the remaining arguments.
function(tercet_add_c_library target includes)
  file(GLOB files ${ARGN})
  add_library(${target} STATIC ${files})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE ${includes})
  target_compile_options(${target} PRIVATE -w)
  target_link_libraries(${target} PRIVATE m)
endfunction()

# Static, so that they cannot clash with another SuiteSparse in the process.
find_library(TERCET_AMD libamd.a)
find_library(TERCET_COLAMD libcolamd.a)
find_library(TERCET_SUITESPARSE_CONFIG libsuitesparseconfig.a)
find_path(TERCET_SUITESPARSE_INCLUDE_DIRS colamd.h PATH_SUFFIXES suitesparse)
set(archives ${TERCET_AMD} ${TERCET_COLAMD} ${TERCET_SUITESPARSE_CONFIG})
if(TERCET_AMD AND TERCET_COLAMD AND TERCET_SUITESPARSE_CONFIG AND TERCET_SUITESPARSE_INCLUDE_DIRS)
  # Some systems' archives need OpenMP, or cannot go into a shared library.
  include(CheckCXXSourceCompiles)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:--no-undefined,-u,amd_2,-u,colamd
    LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/../src/exports.map)
  set(CMAKE_REQUIRED_LIBRARIES ${archives})
  check_cxx_source_compiles("int main() {}" TERCET_SUITESPARSE_LINKS)
  cmake_pop_check_state()
endif()
if(TERCET_SUITESPARSE_LINKS)
  add_library(tercet_suitesparse INTERFACE IMPORTED GLOBAL)
  target_link_libraries(tercet_suitesparse INTERFACE ${archives})
else()
  enable_language(C)
  tercet_download(suitesparse DrTimothyAldenDavis/SuiteSparse v5.12.0 GIT_SHALLOW ON)
  set(TERCET_SUITESPARSE_INCLUDE_DIRS
    ${source}/AMD/Include ${source}/COLAMD/Include ${source}/SuiteSparse_config)
  tercet_add_c_library(tercet_suitesparse "${TERCET_SUITESPARSE_INCLUDE_DIRS}"
    ${source}/AMD/Source/*.c ${source}/COLAMD/Source/*.c ${source}/SuiteSparse_config/*.c)
  target_compile_definitions(tercet_suitesparse PRIVATE DINT NTIMER) # DINT: 32-bit indices
endif()

find_library(TERCET_METIS NAMES libmetis.a metis)
find_path(TERCET_METIS_INCLUDE_DIR metis.h)
if(TERCET_METIS AND TERCET_METIS_INCLUDE_DIR)
  add_library(tercet_metis UNKNOWN IMPORTED GLOBAL)
  set_target_properties(tercet_metis PROPERTIES IMPORTED_LOCATION ${TERCET_METIS})
else() # 5.1.0
  enable_language(C)
  tercet_download(metis scivision/METIS e3b7cc43bc15696a06c21d19fd5376d34eb8b3ca)
  set(TERCET_METIS_INCLUDE_DIR ${PROJECT_BINARY_DIR}/metis)
  set(intsize 32)
  set(realsize 32)
  configure_file(${source}/src/include/metis.h.in ${TERCET_METIS_INCLUDE_DIR}/metis.h @ONLY)
  tercet_add_c_library(tercet_metis
    "${TERCET_METIS_INCLUDE_DIR};${source}/src/GKlib;${source}/src/libmetis"
    ${source}/src/libmetis/*.c ${source}/src/GKlib/error.c ${source}/src/GKlib/mcore.c
    ${source}/src/GKlib/memory.c ${source}/src/GKlib/random.c ${source}/src/GKlib/timers.c
    ${source}/src/GKlib/util.c)
  target_compile_definitions(tercet_metis PRIVATE NDEBUG NDEBUG2 $<$<PLATFORM_ID:Linux>:LINUX>)
  if(WIN32)
    # It includes these and does not need them. Windows' `rand` has too few bits for it.
    foreach(header IN ITEMS regex.h sys/resource.h)
      file(CONFIGURE OUTPUT ${TERCET_METIS_INCLUDE_DIR}/stubs/${header} CONTENT "")
    endforeach()
    target_include_directories(tercet_metis PRIVATE ${TERCET_METIS_INCLUDE_DIR}/stubs)
    target_compile_definitions(tercet_metis PRIVATE USE_GKRAND)
  endif()
endif()
