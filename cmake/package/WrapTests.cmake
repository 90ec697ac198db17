# Read by ctest, not by CMake. Discovered tests exist only here, so this is where all can be wrapped.
if(_vramtrace_wrapped)
  return()
endif()
set(_vramtrace_wrapped TRUE)
cmake_policy(PUSH)
cmake_policy(VERSION 3.19...3.25)

function(add_test name program)
  # Each argument is passed on by reference, so that empty ones and semicolons survive.
  set(arguments "")
  set(index 2)
  while(index LESS ARGC)
    string(APPEND arguments " \"\${ARGV${index}}\"")
    math(EXPR index "${index} + 1")
  endwhile()

  if(_vramtrace_folder STREQUAL "" OR program MATCHES "^NOT_AVAILABLE$|_NOT_BUILT$"
     OR (NOT _vramtrace_exclude STREQUAL "" AND name MATCHES "${_vramtrace_exclude}"))
    cmake_language(EVAL CODE "_add_test(\"\${name}\" \"\${program}\" ${arguments})")
    return()
  endif()

  # Tests of two directories can share a name, and a name can hold anything.
  string(MD5 hash "${CMAKE_CURRENT_LIST_DIR} ${name}")
  string(SUBSTRING "${hash}" 0 8 hash)
  string(REGEX REPLACE "[^A-Za-z0-9_.]" "_" stem "${name}")
  string(SUBSTRING "${stem}" 0 100 stem)
  set(launcher "${_vramtrace_folder}/run_test.sh")
  set(trace "${_vramtrace_folder}/traces/${stem}-${hash}")
  cmake_language(EVAL CODE
    "_add_test(\"\${name}\" /bin/sh \"\${launcher}\" \"\${trace}\" \"\${program}\" ${arguments})")
  # With PASS_REGULAR_EXPRESSION, ctest ignores the exit status. A test's own patterns add to this.
  set_tests_properties("${name}" PROPERTIES FAIL_REGULAR_EXPRESSION "vramtrace: this test does not pass")
endfunction()

cmake_policy(POP)
