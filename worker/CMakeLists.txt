# It loads the library rather than link it, so the library can depend on it: whoever builds
# tercet::tercet gets the worker too, beside it.
add_executable(tercet_worker main.cpp)
tercet_configure(tercet_worker)
target_link_libraries(tercet_worker PRIVATE ${CMAKE_DL_LIBS})
get_target_property(library_folder tercet LIBRARY_OUTPUT_DIRECTORY)
if(NOT library_folder)
  get_target_property(library_folder tercet BINARY_DIR)
endif()
set_target_properties(tercet_worker PROPERTIES
  OUTPUT_NAME tercet-worker RUNTIME_OUTPUT_DIRECTORY ${library_folder})
add_dependencies(tercet tercet_worker)
