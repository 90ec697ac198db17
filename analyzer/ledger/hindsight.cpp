#include "analyzer/ledger/hindsight.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <utility>

#include "analyzer/ledger/scan_budget.h"

namespace vramtrace {
namespace {

using SpaceAndAddress = std::pair<uint32_t, uint64_t>;

class SegmentFinder {
 public:
  SegmentFinder(const ProcessImage& image, Hindsight& hindsight)
      : hindsight_(hindsight), scans_(image.records) {
    for (const auto& [id, pool] : image.pools) top_ = std::max(top_, pool.layer);
  }

  [[nodiscard]] bool is_needed() const { return top_ != field::Layer::LAYER_DRIVER; }

  [[gnu::always_inline]] void allocated(const Event& event) {
    const Pool& pool = *event.pool;
    const Candidate block{event.address + event.bytes, pool.layer, event.index, pool.owner};
    if (pool.by_handle) {
      expect_frees_in(event.space);
      unplaced_[{event.space, event.address}] = block;
      return;
    }
    scans_.spend(placed_.size());
    for (auto& [space, ranges] : placed_) {
      if (space != event.space && !ranges.empty()) mark_segments(ranges, event.address, block);
    }
    if ((pool.layer < top_ || is_announced(top_)) && event.index != 0) {
      expect_frees_in(event.space);
      placed_[event.space][event.address] = block;
    }
  }

  void aliased(const Alias& alias) {
    const auto target = unplaced_.find({alias.target_space, alias.target});
    if (alias.bytes == 0 || target == unplaced_.end()) return;
    expect_frees_in(alias.space);
    Candidate& mapping = placed_[alias.space][alias.address] = target->second;
    mapping.end = alias.address + alias.bytes;
  }

  [[gnu::always_inline]] void freed(const Event& event) {
    if (!has_candidates_[event.space % has_candidates_.size()]) return;
    unplaced_.erase({event.space, event.address});
    if (const auto space = placed_.find(event.space); space != placed_.end()) {
      Ranges& ranges = space->second;
      auto range = ranges.lower_bound(event.address);
      while (range != ranges.end() &&
             range->first - event.address < std::max<uint64_t>(1, event.bytes)) {
        free_contents(ranges, *range, event);
        range = ranges.erase(range);
      }
    }
  }

  void torn_down(const Event& event) {
    if (event.address == 0) return;
    for (auto& [space, ranges] : placed_) {
      scans_.spend(ranges.size() + 1);
      for (auto range = ranges.begin(); range != ranges.end();) {
        const bool owned = range->second.owner == event.address;
        if (owned) free_contents(ranges, *range, event);
        range = owned ? ranges.erase(range) : std::next(range);
      }
    }
  }

 private:
  // A live allocation that blocks may come to lie in.
  struct Candidate {
    uint64_t end;
    field::Layer layer;
    RecordIndex allocation;
    uint64_t owner;
    bool is_segment = false;
  };
  using Ranges = std::map<uint64_t, Candidate>;

  // Such pools can be stacked in any order, and do not always say that a block has gone.
  static bool is_announced(field::Layer layer) { return layer > field::Layer::LAYER_FRAMEWORK; }

  void expect_frees_in(uint32_t space) { has_candidates_[space % has_candidates_.size()] = true; }

  void mark_segments(Ranges& ranges, uint64_t start, const Candidate& block) {
    if (block.layer == field::Layer::LAYER_DRIVER) return;
    auto range = ranges.upper_bound(start);
    if (range != ranges.begin() && std::prev(range)->second.end > start) --range;
    while (range != ranges.end() && range->first < block.end) {
      scans_.spend(1);
      Candidate& outer = range->second;
      const bool encloses = range->first <= start && block.end <= outer.end;
      const bool holds = outer.layer < block.layer || (is_announced(outer.layer) && encloses);
      if (holds && !std::exchange(outer.is_segment, true)) {
        hindsight_.segments.insert(outer.allocation);
        hindsight_.highest_segment = std::max(hindsight_.highest_segment, outer.layer);
      }
      // Only announced blocks go with their segment. Otherwise all is known of it.
      range = holds && !is_announced(top_) ? ranges.erase(range) : std::next(range);
    }
  }

  // Of the blocks at a segment's addresses, those made after it are the ones inside it.
  void free_contents(const Ranges& own, const Ranges::value_type& range, const Event& release) {
    const auto& [start, segment] = range;
    if (!segment.is_segment || !is_announced(top_) || release.index == 0) return;
    for (auto& [space, ranges] : placed_) {
      scans_.spend(1);
      if (&ranges == &own) continue;
      auto inner = ranges.lower_bound(start);
      while (inner != ranges.end() && inner->first < segment.end) {
        const Candidate& block = inner->second;
        if (!is_announced(block.layer) || block.allocation < segment.allocation) {
          scans_.spend(1);
          ++inner;
          continue;
        }
        hindsight_.implied_frees[release.index].push_back({.type = Event::Type::kFree,
                                                           .image = release.image,
                                                           .address = inner->first,
                                                           .space = space,
                                                           .if_known = true});
        inner = ranges.erase(inner);
      }
    }
  }

  Hindsight& hindsight_;
  ScanBudget scans_;
  field::Layer top_{};
  std::map<uint32_t, Ranges> placed_;
  std::map<SpaceAndAddress, Candidate> unplaced_;
  std::bitset<256> has_candidates_;  // by space: most frees are in one that never had any
};

class DuplicateFinder {
 public:
  DuplicateFinder(const ProcessImage& image, std::set<Content>& duplicated)
      : duplicated_(duplicated), scans_(image.records) {}

  [[nodiscard]] bool has_live() const { return !live_.empty(); }

  void allocated(const Event& event) {
    freed(event);
    const Content content = live_[{event.space, event.address}] = {event.pool, event.content};
    if (++counts_[content] > 1) duplicated_.insert(content);
  }

  void freed(const Event& event) {
    if (const auto node = live_.extract({event.space, event.address})) --counts_[node.mapped()];
  }

  void torn_down(uint64_t owner) {
    scans_.spend(live_.size() + counts_.size());
    std::erase_if(live_, [&](const auto& entry) { return entry.second.first->owner == owner; });
    std::erase_if(counts_, [&](const auto& entry) { return entry.first.first->owner == owner; });
  }

 private:
  std::set<Content>& duplicated_;
  ScanBudget scans_;
  std::map<SpaceAndAddress, Content> live_;
  std::map<Content, int> counts_;
};

uint32_t device_of_owner(const ProcessImage& image, uint64_t owner) {
  for (const auto& [id, pool] : image.pools) {
    if (pool.owner == owner) return pool.device;
  }
  return 0;
}

}  // namespace

Hindsight read_ahead(const ProcessImage& image) {
  Hindsight hindsight;
  SegmentFinder segments(image, hindsight);
  DuplicateFinder duplicates(image, hindsight.duplicated);
  const bool is_one_test = std::ranges::any_of(image.runs, &RecordedRun::whole_process);
  if (!segments.is_needed() && !image.has_content && !(is_one_test && image.has_teardowns)) {
    return hindsight;
  }

  std::multimap<uint32_t, RecordIndex> last_teardowns;  // by device
  ImageEvents(image).for_each([&](const Event& event) __attribute__((always_inline)) {
    if (event.type == Event::Type::kAllocation && !event.pool->is_static) {
      if (segments.is_needed()) segments.allocated(event);
      if (event.content != 0) duplicates.allocated(event);
      if (!last_teardowns.empty() && event.pool->kind != field::MemoryKind::MEMORY_OBJECT)
        last_teardowns.erase(event.pool->device);
    } else if (event.type == Event::Type::kFree) {
      segments.freed(event);
      if (duplicates.has_live()) duplicates.freed(event);
    } else if (event.type == Event::Type::kAlias) {
      if (const auto alias = alias_in(event)) segments.aliased(*alias);
    } else if (event.type == Event::Type::kTeardown) {
      segments.torn_down(event);
      duplicates.torn_down(event.address);
      if (is_one_test) last_teardowns.emplace(device_of_owner(image, event.address), event.index);
    }
  });
  for (const auto& [device, index] : last_teardowns) {
    hindsight.final_teardowns.insert(index);
    hindsight.implied_frees.erase(index);
  }
  return hindsight;
}

bool any_went_on(const ProcessImage& image, const RecordOfThread& records) {
  if (records.empty()) return false;
  RecordReader reader(image.source);
  for (const Record* each; (each = reader.next()) && each->index <= image.records;) {
    const auto own = records.find(each->thread);
    if (own != records.end() && each->index > own->second) return true;
  }
  return false;
}

}  // namespace vramtrace
