find_package(GTest REQUIRED)

add_subdirectory(emulator)
add_subdirectory(conformance)
add_subdirectory(io)
