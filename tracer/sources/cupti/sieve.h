// Most of what CUPTI saw the hooks saw too, and writing it again would more than double the trace.
//
// A sighting is dropped if it falls within a hooked call for the same address. At any doubt, both
// sides' events for that address are written from then on, and the analyzer matches them.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_set>

#include "tracer/sources/cupti/records.h"

namespace vramtrace::cupti {

struct HookedCall {
  uint64_t address;
  bool free;
  uint64_t start;
  uint64_t end = 0;
};

class Sieve {
 public:
  using Write = void (*)(const HookedCall&);

  // `write` gets the calls that sightings which were let through may match.
  void hooked(HookedCall call, Write write);
  // Returns whether the sighting must be written.
  bool lets_through(const MemoryEvent& sighting, Write write);

 private:
  static constexpr uint64_t kSettled = 0;  // in place of a waiting call's address

  std::mutex mutex_;
  std::deque<HookedCall> waiting_;  // by their ends
  std::unordered_set<uint64_t> doubted_;
};

}  // namespace vramtrace::cupti
