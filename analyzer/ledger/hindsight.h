// What shows only later in a file about how its earlier events count. It is read ahead of the
// replay.
#pragma once

#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analyzer/trace/events.h"

namespace vramtrace {

using Content = std::pair<const Pool*, uint64_t>;

struct Hindsight {
  // An allocation is a pool's segment, for its whole life, if a pool's block ever lies in it. It
  // can itself be a block of another pool.
  std::unordered_set<RecordIndex> segments;
  field::Layer highest_segment = field::Layer::LAYER_DRIVER;
  // Announced blocks go with their segment, as when an arena is released whole. By that release.
  std::unordered_map<RecordIndex, std::vector<Event>> implied_frees;
  // What was ever loaded again while it was still live. No other load can be a leak.
  std::set<Content> duplicated;
  // In a process that is one test, the resets after which their device was never used again.
  // What only those released was left behind.
  std::set<RecordIndex> final_teardowns;

  [[nodiscard]] bool is_segment(const Event& allocation) const {
    return !segments.empty() && allocation.pool->layer <= highest_segment &&
           segments.contains(RecordIndex{allocation.index});
  }

  [[nodiscard]] std::span<const Event> frees_implied_by(const Event& event) const {
    if (implied_frees.empty()) return {};
    const auto found = implied_frees.find(event.index);
    return found == implied_frees.end() ? std::span<const Event>() : found->second;
  }
};

Hindsight read_ahead(const ProcessImage& image);

using RecordOfThread = std::map<uint32_t, RecordIndex>;

// Whether one of these threads wrote anything after that record of its own.
bool any_went_on(const ProcessImage& image, const RecordOfThread& records);

}  // namespace vramtrace
