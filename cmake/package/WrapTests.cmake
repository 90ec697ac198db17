# Read by ctest, not by CMake. Discovered tests exist only here, so this is where all can be wrapped.
if(_vramtrace_wrapped)
  return()
endif()
set(_vramtrace_wrapped TRUE)
cmake_policy(PUSH)
cmake_policy(VERSION 3.19...3.25)

# Each argument is passed on by reference, so that empty ones and semicolons survive.
function(_vramtrace_references result index count)
  set(references "")
  while(index LESS count)
    string(APPEND references " \"\${ARGV${index}}\"")
    math(EXPR index "${index} + 1")
  endwhile()
  set(${result} "${references}" PARENT_SCOPE)
endfunction()

# Tests of two directories can share a name, and a name can hold anything.
function(_vramtrace_file_name result name)
  string(MD5 hash "${CMAKE_CURRENT_LIST_DIR} ${name}")
  string(SUBSTRING "${hash}" 0 8 hash)
  string(REGEX REPLACE "[^A-Za-z0-9_.]" "_" stem "${name}")
  string(SUBSTRING "${stem}" 0 100 stem)
  set(${result} "${stem}-${hash}" PARENT_SCOPE)
endfunction()

# ctest would take a leak for the failure that it expects, so run_test.sh must know of that.
function(set_tests_properties name)
  _vramtrace_references(arguments 0 ${ARGC})
  cmake_language(EVAL CODE "_set_tests_properties(${arguments})")
  if(NOT _vramtrace_folder STREQUAL "" AND ARGN MATCHES ";WILL_FAIL;([^;]*)")
    if(CMAKE_MATCH_1)
      _vramtrace_file_name(file "${name}")
      file(WRITE "${_vramtrace_folder}/will-fail/${file}" "")
    endif()
  endif()
endfunction()

function(add_test name program)
  _vramtrace_references(arguments 2 ${ARGC})
  if(_vramtrace_folder STREQUAL "" OR program MATCHES "^NOT_AVAILABLE$|_NOT_BUILT$"
     OR (NOT _vramtrace_exclude STREQUAL "" AND name MATCHES "${_vramtrace_exclude}"))
    cmake_language(EVAL CODE "_add_test(\"\${name}\" \"\${program}\" ${arguments})")
    return()
  endif()

  _vramtrace_file_name(file "${name}")
  set(launcher "${_vramtrace_folder}/run_test.sh")
  set(trace "${_vramtrace_folder}/traces/${file}")
  cmake_language(EVAL CODE
    "_add_test(\"\${name}\" /bin/sh \"\${launcher}\" \"\${trace}\" \"\${program}\" ${arguments})")
  # With PASS_REGULAR_EXPRESSION, ctest ignores the exit status. A test's own patterns add to this.
  set_tests_properties("${name}" PROPERTIES FAIL_REGULAR_EXPRESSION "vramtrace: this test does not pass")
endfunction()

cmake_policy(POP)
