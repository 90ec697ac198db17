# Compiles each folder of a target as one unit. Library headers cost far more to compile and lint
# than our own code does, and this reads them once a folder instead of once a file.
function(vramtrace_unit_per_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}_folder")
  endforeach()
endfunction()

# For a target of many folders: reads the standard library, and any further headers, just once.
function(vramtrace_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <deque> <functional> <map> <memory>
    <mutex> <optional> <set> <span> <string> <unordered_map> <unordered_set> <vector> ${ARGN})
endfunction()
