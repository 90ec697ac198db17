#include "tracer/sources/cupti/sieve.h"

#include <algorithm>

namespace vramtrace::cupti {

void Sieve::hooked(HookedCall call) {
  constexpr size_t kMostWaiting = 1 << 18;
  const std::lock_guard lock(mutex_);
  if (!doubted_.empty() && doubted_.contains(call.address)) return write(call);
  if (!waiting_.empty()) call.end = std::max(call.end, waiting_.back().end);
  waiting_.push_back(call);
  while (waiting_.front().address == kMatched || waiting_.size() > kMostWaiting) {
    if (waiting_.front().address != kMatched) write(waiting_.front());
    waiting_.pop_front();
  }
}

void Sieve::sighted(const MemoryEvent& sighting) {
  const std::lock_guard lock(mutex_);
  if (doubted_.contains(sighting.address)) return write(sighting);
  if (!match(sighting)) unmatched_.push_back(sighting);
}

void Sieve::settle(uint64_t up_to_time) {
  const std::lock_guard lock(mutex_);
  std::erase_if(unmatched_, [&](const MemoryEvent& sighting) {
    if (match(sighting)) return true;
    if (sighting.time <= up_to_time) doubt(sighting);
    return sighting.time <= up_to_time;
  });
}

bool Sieve::match(const MemoryEvent& sighting) {
  constexpr ptrdiff_t kMostOverlapping = 256;
  const auto first = std::ranges::lower_bound(waiting_, sighting.time, {}, &HookedCall::end);
  const auto is_its_call = [&](const HookedCall& call) {
    return call.address == sighting.address && call.free == sighting.free &&
           call.start <= sighting.time;
  };
  const auto last = first + std::min(waiting_.end() - first, kMostOverlapping);
  const auto call = std::find_if(first, last, is_its_call);
  if (call != last) call->address = kMatched;
  return call != last;
}

void Sieve::doubt(const MemoryEvent& sighting) {
  write(sighting);
  if (!doubted_.insert(sighting.address).second) return;
  for (HookedCall& call : waiting_) {
    if (call.address != sighting.address) continue;
    write(call);
    call.address = kMatched;
  }
}

}  // namespace vramtrace::cupti
