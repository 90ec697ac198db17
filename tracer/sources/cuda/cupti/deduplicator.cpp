#include "tracer/sources/cuda/cupti/deduplicator.h"

#include <algorithm>

namespace vramtrace::cupti {

void Deduplicator::hooked(HookedCall call) {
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

void Deduplicator::reported(const MemoryEvent& activity) {
  const std::lock_guard lock(mutex_);
  if (doubted_.contains(activity.address)) return write(activity);
  if (!match(activity)) unmatched_.push_back(activity);
}

void Deduplicator::settle(uint64_t up_to_time) {
  const std::lock_guard lock(mutex_);
  std::erase_if(unmatched_, [&](const MemoryEvent& activity) {
    if (match(activity)) return true;
    if (activity.time <= up_to_time) doubt(activity);
    return activity.time <= up_to_time;
  });
}

bool Deduplicator::match(const MemoryEvent& activity) {
  constexpr ptrdiff_t kMostOverlapping = 256;
  const auto first = std::ranges::lower_bound(waiting_, activity.time, {}, &HookedCall::end);
  const auto is_its_call = [&](const HookedCall& call) {
    return call.address == activity.address && call.free == activity.free &&
           call.start <= activity.time;
  };
  const auto last = first + std::min(waiting_.end() - first, kMostOverlapping);
  const auto call = std::find_if(first, last, is_its_call);
  if (call != last) call->address = kMatched;
  return call != last;
}

void Deduplicator::doubt(const MemoryEvent& activity) {
  write(activity);
  if (!doubted_.insert(activity.address).second) return;
  for (HookedCall& call : waiting_) {
    if (call.address != activity.address) continue;
    write(call);
    call.address = kMatched;
  }
}

}  // namespace vramtrace::cupti
