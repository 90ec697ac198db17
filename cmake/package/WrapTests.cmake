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
function(_vramtrace_note_will_fail name properties)
  if(NOT _vramtrace_folder STREQUAL "" AND properties MATCHES ";WILL_FAIL;([^;]*)")
    if(CMAKE_MATCH_1)
      _vramtrace_file_name(file "${name}")
      file(WRITE "${_vramtrace_folder}/will-fail/${file}" "")
    endif()
  endif()
endfunction()

function(set_tests_properties name)
  _vramtrace_references(arguments 0 ${ARGC})
  cmake_language(EVAL CODE "_set_tests_properties(${arguments})")
  _vramtrace_note_will_fail("${name}" "${ARGN}")
endfunction()

# Empty for a test that is not to be traced.
function(_vramtrace_trace_of result name)
  set(${result} "" PARENT_SCOPE)
  if(NOT _vramtrace_folder STREQUAL ""
     AND (_vramtrace_exclude STREQUAL "" OR NOT name MATCHES "${_vramtrace_exclude}"))
    _vramtrace_file_name(file "${name}")
    set(${result} "${_vramtrace_folder}/traces/${file}" PARENT_SCOPE)
  endif()
endfunction()

# With PASS_REGULAR_EXPRESSION, ctest ignores the exit status. A test's own patterns add to this.
set(_vramtrace_failure FAIL_REGULAR_EXPRESSION "vramtrace: this test does not pass")

function(add_test name program)
  _vramtrace_references(arguments 2 ${ARGC})
  _vramtrace_trace_of(trace "${name}")
  if(trace STREQUAL "" OR program MATCHES "^NOT_AVAILABLE$|_NOT_BUILT$")
    cmake_language(EVAL CODE "_add_test(\"\${name}\" \"\${program}\" ${arguments})")
    return()
  endif()
  set(launcher "${_vramtrace_folder}/run_test.sh")
  cmake_language(EVAL CODE
    "_add_test(\"\${name}\" /bin/sh \"\${launcher}\" \"\${trace}\" \"\${program}\" ${arguments})")
  set_tests_properties("${name}" PROPERTIES ${_vramtrace_failure})
endfunction()

# From CMake 4.4, one command both lists tests and runs them. A variable says when to trace it.
function(discover_tests command_keyword)
  _vramtrace_references(arguments 1 ${ARGC})
  set(launcher "${_vramtrace_folder}/run_test.sh")
  set(script [[exec ${vramtrace_trace:+/bin/sh "$0" "$vramtrace_trace"} "$@"]])
  cmake_language(EVAL CODE
    "_discover_tests(COMMAND /bin/sh -c \"\${script}\" \"\${launcher}\" ${arguments} TEST_LIST names)")
  if(ARGN MATCHES ";TEST_LIST;([^;]+)")
    set(${CMAKE_MATCH_1} "${names}" PARENT_SCOPE)
  endif()
  # A list is not split within brackets, which a name need not close.
  string(ASCII 1 opening)
  string(ASCII 2 closing)
  string(REPLACE "[" "${opening}" names "${names}")
  string(REPLACE "]" "${closing}" names "${names}")
  foreach(name IN LISTS names)
    string(REPLACE "${opening}" "[" name "${name}")
    string(REPLACE "${closing}" "]" name "${name}")
    _vramtrace_trace_of(trace "${name}")
    if(NOT trace STREQUAL "")
      set_tests_properties("${name}" PROPERTIES ENVIRONMENT "vramtrace_trace=${trace}"
                           ${_vramtrace_failure})
      _vramtrace_note_will_fail("${name}" "${ARGN}")
    endif()
  endforeach()
endfunction()

cmake_policy(POP)
