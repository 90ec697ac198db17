#include "analyzer/analysis/trends/classifier.h"

#include <algorithm>

#include "analyzer/analysis/trends/climb.h"
#include "analyzer/analysis/trends/growth.h"
#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

using namespace tunables;

// Stuck blocks raise the level, so theirs is an old story if it has not gone up lately as they did.
bool shows_in_level(const Staircase& stuck, const History& history, const Staircase& level) {
  const auto quarters = stretches_of(history, level.end, &Amount::blocks);
  const double expected = stuck.gain_after(0.5) * level.end / stuck.end;
  return quarters[3].mean - quarters[2].mean + level.noise >= expected / 4;
}

}  // namespace

bool has_ceiling(const History& history, Step last) {
  double smallest = INFINITY;
  for (const auto& [step, left] : history.cohorts)
    smallest =
        std::min(smallest, static_cast<double>(left.bytes) / static_cast<double>(left.blocks));
  const auto is_flat = [&](Measure measure, double margin) {
    auto quarters = stretches_of(history, last, measure);
    std::ranges::sort(quarters, {}, &Stretch::most);
    return quarters[3].most - quarters[1].most < margin;
  };
  return is_flat(&Amount::blocks, 1) || is_flat(&Amount::bytes, smallest);
}

Verdict classify(const History& history, std::span<const Run* const> runs) {
  const Step last = runs.size();
  Staircase level = floor_of(history, last, &Amount::blocks);
  const bool rose_often = after_warm_up(level).size() >= kFewestRises;
  // Where an inferred loop ends is not certain, so one rise just there is no reason for doubt.
  if (runs.back()->recorded->inferred && last > kFewestRises && !rose_often &&
      level.rises.size() > 1 && level.rises.back().step == last)
    level.rises.pop_back();
  const Course of_level = course_of(level, history.newest());
  if (history.lifetimes.empty()) {
    if (of_level != Course::kLevel)
      return of_level == Course::kRising ? Verdict::kLeak : Verdict::kUndecided;
    return rose_often ? Verdict::kBoundedCache : Verdict::kOneTime;
  }

  const Staircase stuck = stuck_blocks_of(history, last);
  const bool are_many_stuck = stuck.rises.size() > 1 && shows_in_level(stuck, history, level);
  const bool may_climb = level.noise > 0 && ends_on_a_high(history, last);
  Course course = std::max({rose_often  ? of_level
                            : may_climb ? Course::kUnsure
                                        : Course::kLevel,
                            climb_of(history, level, &Amount::blocks),
                            are_many_stuck ? course_of(stuck, 0) : Course::kLevel});
  if (course != Course::kLevel && has_ceiling(history, last)) course = Course::kLevel;
  if (course == Course::kRising) return Verdict::kLeak;
  const Course of_sizes = growth_of(history, runs);
  if (of_sizes == Course::kRising) return Verdict::kGrowing;
  if (std::max(course, of_sizes) == Course::kUnsure) return Verdict::kUndecided;
  if (history.most_cohorts <= 1) return Verdict::kRolling;
  return history.pile_dropped ? Verdict::kFreedLate : Verdict::kBoundedCache;
}

}  // namespace vramtrace
