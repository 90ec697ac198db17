// Finds the code that was loaded again while a copy of it was still live.
#pragma once

#include "analyzer/index/index.h"
#include "analyzer/trace/scan_budget.h"

namespace vramtrace {

class DuplicateFinder {
 public:
  DuplicateFinder(const ProcessImage& image, std::set<Content>& duplicated)
      : duplicated_(duplicated), scans_(image.file.records) {}

  void see(const Event& event) {
    if (event.type == Event::Type::kAllocation && event.content != 0) return loaded(event);
    if (event.type == Event::Type::kFree && !live_.empty()) return unloaded(event);
    if (event.type == Event::Type::kTeardown) torn_down(event.address);
  }

 private:
  void loaded(const Event& event) {
    unloaded(event);
    const Content content = live_[{event.space, event.address}] = {event.pool, event.content};
    if (++counts_[content] > 1) duplicated_.insert(content);
  }

  void unloaded(const Event& event) {
    if (const auto node = live_.extract({event.space, event.address})) --counts_[node.mapped()];
  }

  void torn_down(uint64_t owner) {
    scans_.spend(live_.size() + counts_.size());
    std::erase_if(live_, [&](const auto& entry) { return entry.second.first->owner == owner; });
    std::erase_if(counts_, [&](const auto& entry) { return entry.first.first->owner == owner; });
  }

  std::set<Content>& duplicated_;
  ScanBudget scans_;
  std::map<std::pair<uint32_t, uint64_t>, Content> live_;  // by space and handle
  std::map<Content, int> counts_;
};

}  // namespace vramtrace
