file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercet_cli ${sources} platform/$<IF:$<BOOL:${WIN32}>,windows,posix>.cpp)
tercet_configure(tercet_cli)
set_target_properties(tercet_cli PROPERTIES OUTPUT_NAME tercet)
target_link_libraries(tercet_cli PRIVATE tercet::tercet CLI11::CLI11 fmt::fmt Threads::Threads)
target_include_directories(tercet_cli SYSTEM PRIVATE ${TERCET_JSON_INCLUDE_DIR})
target_compile_options(tercet_cli PRIVATE $<$<CONFIG:Release>:-O1>)
tercet_precompile(tercet_cli <complex> <filesystem> <functional> <ranges> <fmt/format.h>)

# It runs once, and optimizing CLI11 would take longer than all the other files.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
