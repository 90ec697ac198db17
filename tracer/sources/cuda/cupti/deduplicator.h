// Most of what CUPTI saw the hooks saw too, and writing it again would more than double the trace.
//
// An activity record is dropped if it falls within a hooked call for the same address. At any
// doubt, both sides' events for that address are written from then on, and the analyzer matches
// them.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "tracer/sources/cuda/cupti/records.h"

namespace vramtrace::cupti {

struct HookedCall {
  uint64_t address;
  bool free;
  uint64_t start;
  uint64_t end = 0;
};

// Defined by the session. They get what is no duplicate.
void write(const HookedCall& call);
void write(const MemoryEvent& event);

class Deduplicator {
 public:
  void hooked(HookedCall call);
  void reported(const MemoryEvent& activity);

  // An activity record can arrive before its call has returned, so one with no match waits for
  // this.
  void settle(uint64_t up_to_time);

 private:
  static constexpr uint64_t kMatched = 0;  // in place of a waiting call's address

  bool match(const MemoryEvent& activity);
  void doubt(const MemoryEvent& activity);

  std::mutex mutex_;
  std::deque<HookedCall> waiting_;  // by their ends
  std::vector<MemoryEvent> unmatched_;
  std::unordered_set<uint64_t> doubted_;
};

}  // namespace vramtrace::cupti
