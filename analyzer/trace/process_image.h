// All that one .vtrace file holds, except for its allocations and frees. Knowing this before the
// events are replayed lets the replay know which run is the last, and which calls failed.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/trace/notices.h"
#include "analyzer/trace/record_reader.h"

namespace vramtrace {

struct Module {
  std::string path;
  std::string build_id;
  size_t key = std::hash<std::string>()(path + build_id);  // the same in every process
};

inline bool is_python_interpreter(std::string_view module_path) {
  const std::string_view name = module_path.substr(module_path.rfind('/') + 1);
  return name.starts_with("libpython") || name.starts_with("python3") || name == "python";
}

struct NativeFrame {
  const Module* module;     // null for code that came from no file
  uint64_t return_address;  // in the module's ELF file

  auto operator<=>(const NativeFrame&) const = default;
  [[nodiscard]] std::pair<size_t, uint64_t> key() const {
    return {module ? module->key : 0, return_address};
  }
};

struct PythonFrame {
  std::string function;
  std::string file;
  uint32_t line;
  size_t key = std::hash<std::string>()(file + '\0' + function);
};

// One of the two lists is empty.
struct Stack {
  std::vector<NativeFrame> native;
  std::vector<const PythonFrame*> python;
  bool truncated = false;
  const Stack* caller = nullptr;
};

struct Pool {
  std::string source;
  field::Layer layer;
  field::MemoryKind kind;
  uint32_t device;
  uint32_t space;
  bool by_handle;
  bool counted;
  uint64_t owner;
  std::string object;
  bool is_static;
};

// An allocation or free as a second source saw it.
struct Sighting {
  uint64_t time;
  bool free;
  uint64_t address;
  uint64_t bytes;
  const Pool* pool;
  bool by_hooks;
  bool by_teardown;
};

// A request for device memory that was refused.
struct Shortage {
  const Pool* pool;
  uint64_t bytes;
  uint64_t needed_bytes;  // what the pool asked of the driver for it
  uint32_t native_stack;
  uint32_t python_stack;
  std::optional<uint64_t> free_bytes;
  uint64_t pool_peak_bytes;
  bool size_is_suspect;            // see OutOfMemory in trace.proto
  std::vector<uint32_t> fixtures;  // the shared ones that its test uses
  bool only_if_killed = false;     // the file just stops, so the process may be alive and well
};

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

struct Device {
  std::string uuid;
  std::string name;
  uint64_t total_bytes;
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
  bool test = false;  // by a framework's word
  bool slow = false;  // by its author's
  bool inferred = false;
  bool ran_out_of_memory = false;  // it was open when a fatal shortage came
};

struct ProcessImage {
  explicit ProcessImage(Source source) : source(std::move(source)) {}
  ProcessImage(const ProcessImage&) = delete;  // others point into it

  // Null for an id that the file does not define.
  [[nodiscard]] const Stack* stack(uint32_t id) const;
  [[nodiscard]] const Pool* pool(uint32_t id) const;

  Source source;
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
  RecordIndex records = 0;        // those that were whole when the file was first read
  RecordReader::Ending ending{};  // of those records
  bool exited = false;
  bool detached = false;  // instead of exiting, it went on without the tracer
  uint32_t exit_status = 0;

  std::map<uint32_t, Device> devices;
  std::unordered_map<uint32_t, Pool> pools;
  std::deque<Module> modules;
  std::unordered_map<uint32_t, PythonFrame> python_frames;
  std::unordered_map<uint32_t, Stack> stacks;
  std::vector<RecordedRun> runs;
  // Each inferred run begins just before one of these records, and ends just before the next.
  std::vector<RecordIndex> inferred_boundaries;
  std::vector<std::string> seen_names;     // that a --runs pattern did not match
  std::vector<std::string> refused_calls;  // by the simulator
  std::vector<std::string> refused_starts;
  std::set<RecordIndex> retracted;
  std::vector<SourceStatus> statuses;
  std::vector<FinalState> final_states;  // only an imported recording has them
  std::map<RecordIndex, Shortage> fatal_shortages;
  uint64_t survived_refusals = 0;
  Notices notices;

  bool has_content = false;  // some blocks are identified by what they hold
  bool has_teardowns = false;
  bool has_sightings = false;
  bool sightings_sifted = false;  // see SourceStatus in trace.proto
  bool sightings_complete = false;
  std::vector<Sighting> only_sighted;  // what the hooks did not see, by time
};

// Fills in `image` from its source. Damage becomes a gap; a foreign file is a UserError.
void survey(ProcessImage& image);

}  // namespace vramtrace
