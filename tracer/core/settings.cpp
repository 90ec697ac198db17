#include "tracer/core/settings.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "proto/format.h"
#include "tracer/core/system.h"
#include "tracer/core/variables.h"

namespace vramtrace {
namespace {

std::vector<std::string> split_specs(std::string_view text) {
  std::vector<std::string> specs;
  for (std::string_view spec : split(text, format::kRunSpecSeparator)) {
    spec.remove_prefix(std::min(spec.size(), spec.find_first_not_of(" \t\r\n")));
    spec = spec.substr(0, spec.find_last_not_of(" \t\r\n") + 1);
    if (!spec.empty()) specs.emplace_back(spec);
  }
  return specs;
}

Settings read_settings() {
  Settings result{.directory = std::string(variable("VRAMTRACE_DIR")),
                  .launcher_keys = std::string(variable(format::kLauncherVariable)),
                  .run_specs = split_specs(variable("VRAMTRACE_RUNS")),
                  .cupti = std::string(variable("VRAMTRACE_CUPTI")),
                  .cupti_library = std::string(variable("VRAMTRACE_CUPTI_LIBRARY")),
                  .keep_all_activity = variable("VRAMTRACE_CUPTI_RECORDS") == "all",
                  .keep_secrets = variable("VRAMTRACE_KEEP_SECRETS") == "1"};
  if (const std::string size(variable("VRAMTRACE_MAX_TRACE_SIZE")); !size.empty()) {
    char* rest = nullptr;
    const uint64_t bytes = strtoull(size.c_str(), &rest, 10);
    if (*rest || bytes == 0) {
      print_to_stderr("VRAMTRACE_MAX_TRACE_SIZE is ignored, as it is no number of bytes");
    } else {
      result.most_bytes = bytes;
    }
  }
  if (result.directory.empty()) {
    result.directory_is_default = true;
    result.directory = working_directory() + "/vramtrace-" + std::to_string(time(nullptr)) + "-" +
                       std::to_string(getpid());
  } else if (!result.directory.starts_with('/')) {
    result.directory = working_directory() + "/" + result.directory;
    // Children that start elsewhere must write to the same folder.
    char** entry = find_variable(environ, "VRAMTRACE_DIR");
    if (char* absolute = entry ? strdup(("VRAMTRACE_DIR=" + result.directory).c_str()) : nullptr)
      *entry = absolute;
  }
  return result;
}

std::atomic<const Settings*>& current_settings() {
  static std::atomic<const Settings*> instance = new Settings(read_settings());
  return instance;
}

}  // namespace

const Settings& settings() { return *current_settings(); }

void use_settings_of_attachment(std::string_view directory, std::string_view run_specs) {
  current_settings() = new Settings{.directory = std::string(directory),
                                    .run_specs = split_specs(run_specs),
                                    .cupti_library = settings().cupti_library,
                                    .attached = true,
                                    .most_bytes = settings().most_bytes};
}

}  // namespace vramtrace
