# The package is assembled in <build>/python/tercet, and imports from there.

# The environment that ./dev makes.
find_program(venv_python python NO_CACHE NO_DEFAULT_PATH PATHS ${PROJECT_SOURCE_DIR}/.venv/bin)
if(venv_python AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${venv_python})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS ${SKBUILD_SABI_COMPONENT})

# nanobind is only sources, so the copy in the environment serves any interpreter.
foreach(interpreter IN ITEMS ${Python_EXECUTABLE} ${venv_python})
  execute_process(COMMAND ${interpreter} -m nanobind --cmake_dir
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(APPEND nanobind_hints ${found})
endforeach()
find_package(nanobind 3.1 CONFIG REQUIRED HINTS ${nanobind_hints})

set(package ${CMAKE_CURRENT_BINARY_DIR}/tercet)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
# The stable ABI takes effect in wheels for Python 3.12 and later.
nanobind_add_module(tercet_python STABLE_ABI NB_DOMAIN tercet NB_SUPPRESS_WARNINGS ${sources})
tercet_configure(tercet_python)
# Under nanobind's -Os, copying an Array is a large part of a small operation.
set_property(SOURCE src/array/elementwise.cpp src/binding/function.cpp PROPERTY COMPILE_OPTIONS -O2)
set_property(SOURCE src/array/elementwise.cpp src/binding/function.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)
tercet_precompile(tercet_python [["binding/class.hpp"]])
target_include_directories(tercet_python PRIVATE src)
target_link_libraries(tercet_python PRIVATE tercet::tercet)
# A RUNPATH would hide the interpreter's RPATH, by which a conda environment supplies its own C++
# library. The system's older one would load instead, and SciPy's modules would then fail to import.
target_link_options(tercet_python PRIVATE LINKER:--disable-new-dtags)

set_target_properties(tercet_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tercet
  tercet/*.py tercet/py.typed)
foreach(file IN LISTS files)
  add_custom_command(OUTPUT ${package}/${file} DEPENDS tercet/${file} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/tercet/${file} ${package}/${file})
  list(APPEND copies ${package}/${file})
endforeach()
add_custom_target(tercet_python_files DEPENDS ${copies})
add_dependencies(tercet_python tercet_python_files)

# The stubs are read from the built extension, so this needs NumPy and nanobind in the interpreter.
set(stubs ${package}/_core/__init__.pyi)
add_custom_command(OUTPUT ${stubs} DEPENDS tercet_python ${copies} write_stubs.py VERBATIM
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(tercet_python_stubs ALL DEPENDS ${stubs})
