# The targets vramtrace::header and vramtrace::vramtrace, and the function vramtrace_trace_tests.
if(CMAKE_VERSION VERSION_LESS 3.19)
  set(vramtrace_FOUND FALSE)
  set(vramtrace_NOT_FOUND_MESSAGE "vramtrace's package needs CMake 3.19 or later")
  return()
endif()
cmake_policy(VERSION 3.19...3.25)

if(NOT TARGET vramtrace::header)
  get_filename_component(_vramtrace_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(vramtrace::header INTERFACE IMPORTED)
  set_target_properties(vramtrace::header PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_vramtrace_prefix}/include")
  add_executable(vramtrace::vramtrace IMPORTED)
  set_target_properties(vramtrace::vramtrace PROPERTIES
    IMPORTED_LOCATION "${_vramtrace_prefix}/bin/vramtrace")
  unset(_vramtrace_prefix)
endif()

# Puts the tests of this directory, and of those below it, under the tracer.
function(vramtrace_trace_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "REQUIRE_GPU" "EXCLUDE" "RECORD_OPTIONS;REPORT_OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "vramtrace_trace_tests: '${arg_UNPARSED_ARGUMENTS}' follows none of "
                        "RECORD_OPTIONS, REPORT_OPTIONS and EXCLUDE")
  endif()
  if(NOT arg_REQUIRE_GPU)
    list(APPEND arg_REPORT_OPTIONS --allow-no-gpu)
  endif()
  if(NOT arg_RECORD_OPTIONS MATCHES "(^|;)--runs[=;]")
    list(APPEND arg_RECORD_OPTIONS --runs fallback:process)
  endif()

  set(package "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/vramtrace-tests")
  get_filename_component(program "${package}/../../../bin/vramtrace" ABSOLUTE)
  _vramtrace_quote(program program)
  _vramtrace_quote(record_options arg_RECORD_OPTIONS)
  _vramtrace_quote(report_options arg_REPORT_OPTIONS)
  file(REMOVE_RECURSE "${folder}/will-fail")
  configure_file("${package}/run_test.sh.in" "${folder}/run_test.sh" @ONLY)
  _vramtrace_write_settings("${folder}/settings.cmake" "${folder}" "${arg_EXCLUDE}")
  set_property(DIRECTORY PROPERTY VRAMTRACE_SETTINGS "${folder}/settings.cmake")

  # Subdirectories may be added after this call.
  get_property(deferred GLOBAL PROPERTY VRAMTRACE_DEFERRED)
  if(NOT deferred)
    set_property(GLOBAL PROPERTY VRAMTRACE_DEFERRED TRUE)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _vramtrace_finish)
  endif()
endfunction()

# Makes words for the shell of the list that `list_name` names.
function(_vramtrace_quote result list_name)
  set(words "")
  foreach(word IN LISTS ${list_name})
    string(REPLACE "'" "'\\''" word "${word}")
    string(APPEND words " '${word}'")
  endforeach()
  string(STRIP "${words}" words)
  set(${result} "${words}" PARENT_SCOPE)
endfunction()

function(_vramtrace_write_settings file folder exclude)
  file(WRITE "${file}"
    "set(_vramtrace_folder [==[${folder}]==])\n"
    "set(_vramtrace_exclude [==[${exclude}]==])\n"
    "include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WrapTests.cmake]==])\n")
endfunction()

function(_vramtrace_finish)
  set(untraced "${CMAKE_BINARY_DIR}/vramtrace-tests/untraced.cmake")
  _vramtrace_write_settings("${untraced}" "" "")
  _vramtrace_hand_down("${CMAKE_SOURCE_DIR}" "${untraced}")
endfunction()

# Every directory gets settings: ctest can start in any, and keeps its variables between them.
function(_vramtrace_hand_down directory settings)
  get_property(own DIRECTORY "${directory}" PROPERTY VRAMTRACE_SETTINGS)
  if(own)
    set(settings "${own}")
  endif()
  get_property(includes DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES "${settings}" ${includes})
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _vramtrace_hand_down("${child}" "${settings}")
  endforeach()
endfunction()
