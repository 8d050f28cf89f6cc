# Keeps the build from the libraries of the system that runs the compiler, so that it compiles its own.
set(CMAKE_FIND_ROOT_PATH ${CMAKE_BINARY_DIR}/_deps)
foreach(kind IN ITEMS LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
