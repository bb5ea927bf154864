cmake_minimum_required(VERSION 3.18)
project(unspin LANGUAGES NONE)

include(CheckLanguage)
check_language(C)
if(NOT CMAKE_C_COMPILER OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(WARNING "unspin: its native libraries need Linux and a C compiler; installing without them.")
  return()
endif()

enable_language(C)
add_subdirectory(native)
