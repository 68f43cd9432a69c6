cmake_minimum_required(VERSION 3.13)
project(caller C)

find_package(recore 99 QUIET)
if(recore_FOUND)
  message(FATAL_ERROR "recore claims to be a release that it is not")
endif()
find_package(recore 1.0 REQUIRED)
find_package(recore REQUIRED)

add_executable(shared caller.c)
target_link_libraries(shared PRIVATE recore::recore)

add_executable(static caller.c)
target_link_libraries(static PRIVATE recore::static)
