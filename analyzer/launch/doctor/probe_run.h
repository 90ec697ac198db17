// Runs one probe (see probes/probe.h) and compares what it did with what the trace says.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/launch/record.h"
#include "analyzer/trace/notices.h"

namespace vramtrace {

struct PathCheck {
  std::string name;
  int error = 0;  // CUDA's, if the path could not be taken
  bool is_object = false;
  int64_t expected = 0;  // bytes, or objects
  int64_t hooks = 0;
  int64_t left_after_release = 0;
  int64_t reported = 0;
  int64_t driver = 0;  // how far the device's free memory fell

  // Null if all agree. CUPTI does not report every path. The driver's figure proves nothing, as
  // page tables and other processes move it too.
  [[nodiscard]] const char* disagreement() const {
    if (hooks != expected) return "MISSED";
    if (left_after_release != 0) return "RELEASE MISSED";
    return !is_object && reported > 0 && reported < expected ? "CUPTI DIFFERS" : nullptr;
  }
};

struct ProbeRun {
  int status = 0;
  bool cupti_was_on = false;
  std::vector<PathCheck> paths;
  std::vector<std::string> remarks;  // its other output
  std::vector<std::string> facts;    // about the device, the sources and the driver's ways
  Notices notices;
};

// `options` has no command; its folder is a scratch folder that does not exist yet.
ProbeRun run_probe(const std::filesystem::path& probe, RecordOptions options);

// A free by a static destructor, after CUDA's exit handlers.
struct LateFree {
  int error = 0;
  bool was_seen = false;
};
std::optional<LateFree> probe_late_free(const std::filesystem::path& probe, RecordOptions options);

// Nanoseconds for a cudaMalloc and a cudaFree. With no `options.cupti`, it is not traced at all.
std::optional<int64_t> time_probe(const std::filesystem::path& probe, RecordOptions options);

}  // namespace vramtrace
