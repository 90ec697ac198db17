// Runs a command under the tracer, and completes its trace folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/launch/command.h"
#include "analyzer/launch/installation.h"
#include "analyzer/trace/trace.h"

namespace vramtrace {

struct RecordOptions {
  std::vector<std::string> command;
  std::optional<std::filesystem::path> folder;
  bool append = false;
  std::vector<std::string> run_specs;
  std::optional<std::string> cupti;
  bool keep_all_activity = false;
  bool keep_secrets = false;
  std::optional<uint64_t> max_trace_size;
  bool simulate_gpu = false;
  std::optional<int> simulated_devices;
  std::optional<uint64_t> simulated_memory;
  std::optional<Unattended> unattended;
  std::optional<std::filesystem::path>
      order;  // a file of the Python tests to run, one on each line
  // Once the command has them, so that a pipe's other end notices when it closes them.
  std::vector<int> streams_to_give_up;
};

struct Recorded {
  std::filesystem::path folder;
  Ending ending;
  bool has_summary = false;       // the command has reported on itself
  std::optional<Trace> stand_in;  // only a gap, if there could be no folder

  [[nodiscard]] Trace open() &&;
};

// The variables that put a program on the simulator, if the options ask for that, but not under the
// tracer.
std::map<std::string, std::string> device_environment(const RecordOptions& options,
                                                      const Installation& installation);

// If the folder cannot be written, a single attended command still runs, after a warning.
Recorded record(const RecordOptions& options);

}  // namespace vramtrace
