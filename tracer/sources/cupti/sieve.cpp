#include "tracer/sources/cupti/sieve.h"

#include <algorithm>

namespace vramtrace::cupti {

void Sieve::hooked(HookedCall call, Write write) {
  constexpr size_t kMostWaiting = 1 << 16;
  const std::lock_guard lock(mutex_);
  if (!doubted_.empty() && doubted_.contains(call.address)) return write(call);
  if (!waiting_.empty()) call.end = std::max(call.end, waiting_.back().end);
  waiting_.push_back(call);
  while (waiting_.front().address == kSettled || waiting_.size() > kMostWaiting) {
    if (waiting_.front().address != kSettled) write(waiting_.front());
    waiting_.pop_front();
  }
}

bool Sieve::lets_through(const MemoryEvent& sighting, Write write) {
  constexpr ptrdiff_t kMostOverlapping = 256;
  const std::lock_guard lock(mutex_);
  if (doubted_.contains(sighting.address)) return true;

  const auto first = std::ranges::lower_bound(waiting_, sighting.time, {}, &HookedCall::end);
  const auto last = first + std::min(waiting_.end() - first, kMostOverlapping);
  const auto match = std::find_if(first, last, [&](const HookedCall& call) {
    return call.address == sighting.address && call.free == sighting.free &&
           call.start <= sighting.time;
  });
  if (match != last) {
    match->address = kSettled;
    return false;
  }

  doubted_.insert(sighting.address);
  for (HookedCall& call : waiting_) {
    if (call.address != sighting.address) continue;
    write(call);
    call.address = kSettled;
  }
  return true;
}

}  // namespace vramtrace::cupti
