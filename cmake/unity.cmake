# Most of a file's compile time goes to the headers and templates that its neighbours use too. So
# the files of a folder are compiled as one unit, and their private names must differ.

# Replaces the sources in the list `variable` by a unit for each of their folders. A file stays alone
# if it has options of its own, or includes itself for each of Highway's instruction sets.
function(tercet_unite variable)
  if(NOT TERCET_UNITY_BUILD)
    return()
  endif()
  set(result)
  set(folders)
  foreach(source IN LISTS ${variable})
    cmake_path(ABSOLUTE_PATH source)
    file(STRINGS ${source} includes_itself REGEX "HWY_TARGET_INCLUDE" LIMIT_COUNT 1)
    get_property(options SOURCE ${source} PROPERTY COMPILE_OPTIONS)
    get_property(definitions SOURCE ${source} PROPERTY COMPILE_DEFINITIONS)
    get_property(alone SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION)
    if(alone OR includes_itself OR options OR definitions)
      list(APPEND result ${source})
      continue()
    endif()
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    cmake_path(GET name PARENT_PATH folder)
    list(APPEND folders ${folder})
    string(APPEND text_${folder} "#include \"${name}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    # Its path is the same in a build that has Tercet as a subproject, so ccache serves both.
    set(unit ${CMAKE_BINARY_DIR}/tercet-units/${folder}/${variable}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text_${folder}}")
    set_property(SOURCE ${unit} PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR})
    list(APPEND result ${unit})
  endforeach()
  set(${variable} ${result} PARENT_SCOPE)
endfunction()

# Precompiles the remaining arguments for a target. A compiler cache saves more, and they defeat it.
function(tercet_precompile target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT CMAKE_EXPORT_COMPILE_COMMANDS)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()
