cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(TERCET_SOURCE)
  add_subdirectory(${TERCET_SOURCE} tercet)
else()
  find_package(tercet 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tercet::tercet)
