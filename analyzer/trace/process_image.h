// One program in one process: who it was, its runs and how it ended.
#pragma once

#include <algorithm>

#include "analyzer/trace/notices.h"
#include "analyzer/trace/trace_file.h"

namespace vramtrace {

struct SourceStatus {
  std::string source;
  bool on;
  std::string reason;

  auto operator<=>(const SourceStatus&) const = default;
};

struct FinalState {
  uint32_t device;
  uint64_t live_bytes;
  uint64_t reserved_bytes;
  std::optional<uint64_t> blocks;
  std::optional<uint64_t> segments;
};

// Where the simulator was no GPU.
struct SimulatorLimits {
  std::set<std::string> refused_calls;
  std::set<std::string> refused_starts;  // files with a copy of NVIDIA's runtime
  std::set<uint64_t> stale_counts;       // see StaleCount in trace.proto
  bool failed_after_stale_count = false;

  // Whether it is so many items of some size, rounded up as allocators do.
  [[nodiscard]] bool may_have_invented(uint64_t bytes) const {
    return std::any_of(stale_counts.begin(), stale_counts.upper_bound(bytes), [&](uint64_t count) {
      return bytes % count < std::min<uint64_t>(2 << 20, count / 256);
    });
  }
};

struct RecordedRun {
  uint32_t id;
  uint32_t parent;
  uint32_t thread;
  std::string name;
  std::string spec;
  bool whole_process;
  uint64_t begin_time;
  std::optional<uint64_t> end_time;
  bool test = false;       // by a framework's word
  bool slow = false;       // by its author's
  bool failed = false;     // by a framework's word
  bool automatic = false;  // see RunBegin in trace.proto
  bool inferred = false;
  bool from_stacks = false;  // a test, or a benchmark, whose invoker was on its blocks' stacks
  bool is_benchmark = false;
  bool may_be_setup = false;       // of an inferred loop that a later one follows
  bool trains = false;             // an inferred loop that calls backward()
  bool ran_out_of_memory = false;  // it was open when a fatal allocation failure came

  // In a very long row of repetitions, one run stands for several. See limits::kRepetitions.
  uint32_t repetitions = 1;
  uint32_t last_id = id;
  uint64_t longest_time = 0;

  // Nobody asked for the process to be judged whole.
  [[nodiscard]] bool is_exit() const { return automatic && whole_process; }
  [[nodiscard]] bool is_cell() const { return automatic && test; }
  [[nodiscard]] uint64_t time_of_slowest() const {
    return repetitions > 1 ? longest_time : *end_time - begin_time;
  }
};

struct ProcessImage {
  // Reads all but the events. Damage becomes a gap; a foreign file is a UserError.
  explicit ProcessImage(Source source);
  ProcessImage(const ProcessImage&) = delete;  // others point into it

  TraceFile file;
  Definitions definitions;
  size_t number = 0;                     // its place in the Trace
  size_t clock = 0;                      // images with the same one can be ordered by time
  const ProcessImage* parent = nullptr;  // the nearest ancestor that has a file

  std::string host;
  std::string boot_id;
  uint32_t pid = 0;
  std::vector<uint32_t> ancestors;
  std::vector<std::string> arguments;
  std::string directory;
  std::optional<uint32_t> rank;  // once the trace is arranged, only if it is that rank
  bool rank_is_own = false;      // see Process in trace.proto
  std::string worker;
  std::vector<std::string> run_specs;
  bool forked = false;
  bool simulated = false;
  bool keeps_secrets = false;
  bool exits_unseen = false;  // see Process in trace.proto

  uint64_t start_time = 0;
  uint64_t unix_start_time = 0;  // the same by the wall clock, or 0
  uint64_t last_time = 0;
  bool exited = false;
  bool detached = false;         // instead of exiting, it went on without the tracer
  bool exited_abruptly = false;  // with no destructors
  uint32_t exit_status = 0;

  std::vector<RecordedRun> runs;
  bool has_recorded_runs = true;        // false if others were chosen in their place
  std::vector<std::string> seen_names;  // that a --runs pattern did not match
  SimulatorLimits simulator;
  std::vector<SourceStatus> statuses;
  std::vector<FinalState> final_states;  // only an imported recording has them
  Notices notices;

  // Itself too. Every process is within null.
  [[nodiscard]] bool is_within(const ProcessImage* ancestor) const {
    return !ancestor || this == ancestor || (parent && parent->is_within(ancestor));
  }

  // A native program that had its chance to free everything. An interpreter does not promise to.
  [[nodiscard]] bool is_judged_at_exit() const {
    return exited && !exited_abruptly && !detached && !forked && final_states.empty() &&
           definitions.python_frames.empty() &&
           std::ranges::none_of(definitions.modules, is_python_interpreter, &Module::path);
  }
};

}  // namespace vramtrace
