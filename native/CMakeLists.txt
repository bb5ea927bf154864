include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ "stdio.h" UNSPIN_HAS_GLIBC)
if(NOT UNSPIN_HAS_GLIBC OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(WARNING "unspin: its native libraries need glibc on x86-64 or aarch64; installing without them.")
  return()
endif()

option(UNSPIN_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${UNSPIN_WERROR}>:-Werror>)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# A preloadable library of every C file in the given folders.
function(unspin_library name version_script)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/native/" OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns APPEND "/*.c")
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} SHARED ${sources})
  # Bound at load, so that no thread of ours enters the loader later; never unloaded, since threads run its code.
  target_link_options(${name} PRIVATE "LINKER:-z,now,-z,nodelete,-z,defs" "-Wl,--version-script=${version_script}")
  # Before glibc 2.34 these parts of libc were separate files.
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2 -Wl,--as-needed)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${version_script})
  install(TARGETS ${name} LIBRARY DESTINATION unspin/lib)
endfunction()

set(spin libraries spin spin/${CMAKE_SYSTEM_PROCESSOR})
unspin_library(unspin ${CMAKE_CURRENT_SOURCE_DIR}/process/exports.map process gomp kmp gcc openmp cure ggml openblas onednn pools team fold fold/${CMAKE_SYSTEM_PROCESSOR} ${spin} wait sizing handover loader base)
unspin_library(unspin_observer ${CMAKE_CURRENT_SOURCE_DIR}/observer/exports.map observer ${spin} handover loader base)
unspin_library(unspin_relay ${CMAKE_CURRENT_SOURCE_DIR}/relay/exports.map relay handover)
target_sources(unspin_relay PRIVATE base/system.c loader/elf_file.c loader/image.c loader/objects.c loader/rewriting.c loader/sanitizer.c)

# See base/thread_local.h. Descriptors, the other dialect, take static TLS while there is any.
target_link_options(unspin PRIVATE "LINKER:--wrap=__tls_get_addr")
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(unspin PRIVATE -mtls-dialect=$<IF:$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>,trad,gnu>)
endif()
