// Finds the iterations of a program that marks no runs, from its repeating allocations.
#pragma once

#include "analyzer/index/places.h"

namespace vramtrace {

struct PlaceUse {
  uint64_t count = 0;
  uint64_t first = 0;  // among all allocations
  uint64_t last = 0;
};

struct Mark {
  RecordIndex index;
  uint64_t time;
};

// Evenly spaced allocations: the one at position 0, at `spacing`, at twice that, and so on.
struct Milestones {
  static constexpr size_t kMost = 4096;

  struct Milestone {
    Mark mark;
    uint64_t frees;  // so far
  };

  [[gnu::noinline]] void add(Milestone milestone) {
    all.push_back(milestone);
    if (all.size() < kMost) return;
    for (size_t kept = 0; kept < kMost / 2; ++kept) all[kept] = all[2 * kept];
    all.resize(kMost / 2);
    spacing *= 2;
  }

  std::vector<Milestone> all;
  uint64_t spacing = 1;
};

inline bool is_memory_allocation(const Event& event) {
  return event.type == Event::Type::kAllocation && event.index != 0 && !event.preexisting &&
         event.pool->kind != field::MemoryKind::MEMORY_OBJECT;
}

class IterationFinder {
 public:
  explicit IterationFinder(ProcessImage& image) : image_(image), places_(image) {}

  void see(const Event& event) {
    frees_ += event.type == Event::Type::kFree;
    const std::optional<size_t> place =
        is_memory_allocation(event) ? places_.of(event) : std::nullopt;
    if (!place) return;
    if (*place == uses_.size()) uses_.push_back({.first = position_});
    if ((position_ & (milestones_.spacing - 1)) == 0)
      milestones_.add({{event.index, event.time}, frees_});
    ++uses_[*place].count;
    uses_[*place].last = position_++;
  }

  // Adds runs that are labelled as inferred, and their boundaries, or none if nothing repeats.
  // Which place begins an iteration is known only now, so a loop takes one more pass.
  void add_runs(const Amendments& recorded, Amendments& boundaries);

 private:
  ProcessImage& image_;
  Places places_;
  std::vector<PlaceUse> uses_;  // in the order that the places first allocate
  Milestones milestones_;
  uint64_t position_ = 0;
  uint64_t frees_ = 0;
};

}  // namespace vramtrace
