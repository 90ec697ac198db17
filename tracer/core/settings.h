// What the environment asks of the tracer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace {

struct Settings {
  std::string directory;  // absolute
  bool directory_is_default = false;
  std::string launcher_keys;
  std::vector<std::string> run_specs;
  std::string cupti;          // "on", "off", or anything else for automatic
  std::string cupti_library;  // a path, instead of the search
  bool attached = false;      // the process was running before we came
  bool keep_all_activity = false;
  bool keep_secrets = false;
  uint64_t most_bytes = UINT64_MAX;  // of a trace file
};

// Read once, before `main` can change the environment or the working directory.
const Settings& settings();

// An attachment brings its own. `run_specs` is written as VRAMTRACE_RUNS is.
void use_settings_of_attachment(std::string_view directory, std::string_view run_specs);

}  // namespace vramtrace
