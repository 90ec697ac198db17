// Records a process that started without the tracer, for a while.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace vramtrace {

struct AttachOptions {
  int pid = 0;
  std::optional<std::filesystem::path> folder;
  std::optional<uint64_t> duration_ns;
  std::vector<std::string> run_specs;
  bool use_cupti = true;
};

// Returns the trace's folder, once the time is up, a signal has come or the process has ended.
std::filesystem::path attach(const AttachOptions& options);

}  // namespace vramtrace
