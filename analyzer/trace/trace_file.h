// How much of a .vtrace file can be read, and the rare records that bear on its events.
#pragma once

#include <optional>
#include <set>

#include "analyzer/trace/definitions.h"
#include "analyzer/trace/record_reader.h"

namespace vramtrace {

// An allocation or free as a second source saw it.
struct ActivityRecord {
  uint64_t time;
  bool free;
  uint64_t address;
  uint64_t bytes;
  const Pool* pool;
  bool by_hooks;
  bool by_context;  // by the beginning or end of one
};

// A request for device memory that was refused.
struct AllocationFailure {
  const Pool* pool;
  uint64_t bytes;
  uint64_t needed_bytes;  // what the pool asked of the driver for it
  uint32_t native_stack;
  uint32_t python_stack;
  std::optional<uint64_t> free_bytes;
  uint64_t pool_peak_bytes;
  std::vector<uint32_t> fixtures;  // the shared ones that its test uses
  bool only_if_killed = false;     // the file just stops, so the process may be alive and well
};

struct TraceFile {
  Source source;
  RecordIndex records = 0;        // those that were whole when it was first read
  RecordReader::Ending ending{};  // of those records
  std::set<RecordIndex> retracted;

  std::map<RecordIndex, AllocationFailure> fatal_failures;
  uint64_t survived_failures = 0;

  std::vector<ActivityRecord> activity;   // without those `by_hooks`
  bool activity_is_deduplicated = false;  // see SourceStatus in trace.proto
  bool activity_is_complete = false;

  bool has_content = false;  // some blocks are identified by what they hold
  bool has_teardowns = false;
};

}  // namespace vramtrace
