cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(TERCET_SOURCE)
  include(FetchContent)
  FetchContent_Declare(tercet SOURCE_DIR ${TERCET_SOURCE})
  FetchContent_MakeAvailable(tercet)
else()
  find_package(tercet 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tercet::tercet)
