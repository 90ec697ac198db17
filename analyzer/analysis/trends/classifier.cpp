#include "analyzer/analysis/trends/classifier.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analyzer/analysis/trends/rises.h"
#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

using namespace tunables;
using Rises = std::span<const Staircase::Rise>;

enum class Course { kLevel, kUnsure, kRising };

Rises after_warm_up(const Staircase& stairs) {
  const Step warm_up = std::clamp(static_cast<int>(stairs.end) - kFewestRises, 1, kWarmUpRuns);
  return {std::ranges::upper_bound(stairs.rises, warm_up, {}, &Staircase::Rise::step),
          stairs.rises.end()};
}

// The shortest and the longest.
std::pair<Step, Step> gaps_between(Rises rises) {
  Step shortest = UINT32_MAX, longest = 0;
  for (size_t next = 1; next < rises.size(); ++next) {
    shortest = std::min(shortest, rises[next].step - rises[next - 1].step);
    longest = std::max(longest, rises[next].step - rises[next - 1].step);
  }
  return {shortest, longest};
}

// Whether the pause since the last rise is too long to be one more gap between them.
bool has_stopped(Rises rises, Step pause) {
  const auto [shortest, longest] = gaps_between(rises);
  const double span = rises.back().step - rises.front().step;
  const double chance = std::pow(span / (span + pause), rises.size() - 1);
  return pause > kQuietGaps * longest && (longest <= shortest + 1 || chance < kQuietChance);
}

// What gains less each time that the runs double has a bound. Single blocks come by chance, though,
// so they must also have come far earlier than at a steady rate.
bool is_slowing(const Staircase& stairs) {
  const double last_half = stairs.gain_after(0.5);
  const bool gains_less = last_half <= stairs.gain_after(0.25) - last_half;
  if (stairs.noise > 0) return gains_less || stairs.rises_after(0.5) < 2;
  double earliness = 0;
  for (const auto& rise : stairs.rises) earliness += 0.5 - (rise.step - 0.5) / stairs.end;
  return earliness > kSlowingSigmas * std::sqrt(static_cast<double>(stairs.rises.size()) / 12) &&
         (gains_less || stairs.rises_after(0.5) < kFewestRises);
}

// `newest` is the last step that left a block.
Course course_of(const Staircase& stairs, Step newest) {
  if (stairs.rises.empty()) return Course::kLevel;
  const Rises rises = after_warm_up(stairs);
  const Step last_rise = stairs.rises.back().step, pause = stairs.end - last_rise;
  const bool is_due = pause < 2 || pause < gaps_between(rises).second;
  const auto unsure_if = [&](bool may_go_on) {
    const bool stands_out =
        stairs.deepest_drop == 0 || stairs.gain_after(0.5) > stairs.deepest_drop;
    return may_go_on && stands_out ? Course::kUnsure : Course::kLevel;
  };
  if (rises.size() < kFewestRises) return unsure_if(is_due);
  const double brief = kBrief * stairs.end;
  if (has_stopped(rises, pause)) {
    const bool evicts = newest > last_rise + 1;
    if (evicts || pause > brief) return unsure_if(!evicts && pause < 2 * brief);
  }
  if (is_slowing(stairs)) return unsure_if(stairs.noise == 0 && (is_due || pause < 2 * brief));
  return stairs.end - rises.front().step < brief ? unsure_if(true) : Course::kRising;
}

// A full cache meets one ceiling in most quarters, while lasting entries take the place of passing
// ones.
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

// Under noise the floor has few rises. Then successive stretches tell: each quarter stands clear of
// the one before, or each eighth has a higher trough, and the last gains are not much smaller.
Course climb_of(const History& history, const Staircase& floor, Measure measure) {
  const auto quarters = stretches_of(history, floor.end, measure);
  const Stretch &a = quarters[0], &b = quarters[1], &c = quarters[2], &d = quarters[3];
  if (floor.noise == 0 || !(a.mean < b.mean && b.mean < c.mean && c.mean < d.mean))
    return Course::kLevel;
  const bool is_clear = std::min(c.mean - b.mean, d.mean - c.mean) > kClearOfNoise * floor.noise &&
                        d.least > b.mean && d.mean > b.most;
  const auto eighths = stretches_of(history, floor.end, measure, 8);
  const bool troughs_rise =
      a.mean > 0 &&
      std::ranges::adjacent_find(eighths, std::greater_equal(), &Stretch::least) == eighths.end();
  const auto is_steady = [&](double Stretch::* figure) {
    return 2 * (d.*figure - c.*figure) >= c.*figure - b.*figure;
  };
  if (floor.end >= 2 * eighths.size() &&
      ((is_clear && is_steady(&Stretch::mean)) || (troughs_rise && is_steady(&Stretch::least))))
    return Course::kRising;
  const bool is_highest =
      static_cast<double>(history.live.*measure) > std::max({a.most, b.most, c.most});
  return is_highest ? Course::kUnsure : Course::kLevel;
}

// Stuck blocks raise the level, so theirs is an old story if it has not gone up lately as they did.
bool shows_in_level(const Staircase& stuck, const History& history, const Staircase& level) {
  const auto quarters = stretches_of(history, level.end, &Amount::blocks);
  const double expected = stuck.gain_after(0.5) * level.end / stuck.end;
  return quarters[3].mean - quarters[2].mean + level.noise >= expected / 4;
}

// As a vector's room does: seldom, but by a like factor each time, and as the runs double.
bool multiplies(const Staircase& sizes) {
  if (sizes.rises.size() <= kFewestRises || sizes.deepest_drop > 0) return false;
  std::vector<double> factors;
  for (double level = sizes.gain_after(0);
       const auto& rise : sizes.rises | std::views::reverse | std::views::take(kFewestRises)) {
    factors.push_back(level / (level - rise.amount));
    level -= rise.amount;
  }
  const auto level_at = [&](double share) { return sizes.gain_after(0) - sizes.gain_after(share); };
  return std::ranges::max(factors) <= kEachDoubling * std::ranges::min(factors) &&
         std::ranges::all_of(std::array{1.0, 0.5, 0.25}, [&](double share) {
           return level_at(share) > 0 && level_at(share) >= kEachDoubling * level_at(share / 2);
         });
}

// The same number of blocks, ever larger. Sizes that are drawn at random set records too, so they
// must rise often, or by much.
bool is_growing(const History& history, Step last, Step newest) {
  const auto bytes = stretches_of(history, last, &Amount::bytes);
  const auto blocks = stretches_of(history, last, &Amount::blocks);
  if (blocks[3].mean > kEachQuarter * blocks[1].mean &&
      bytes[3].mean * blocks[1].mean <= kEachQuarter * bytes[1].mean * blocks[3].mean)
    return false;
  const Staircase sizes = floor_of(history, last, &Amount::bytes);
  const Rises lately = Rises(sizes.rises).last(sizes.rises_after(0.5));
  // A sum of random sizes wanders for as long as its blocks live.
  if (sizes.noise > 0 && history.usual_lifetime() > std::max(1.0, kBrief * last)) return false;
  // One change of size takes as long to pass through a queue as its blocks live.
  if (sizes.rises_after(0.25) >= kFewestSizeRises && !lately.empty() &&
      lately.back().step - lately.front().step >= history.usual_lifetime() &&
      course_of(sizes, newest) == Course::kRising)
    return true;
  return multiplies(sizes) || (history.lifetimes.back().first <= last / 8 &&
                               climb_of(history, sizes, &Amount::bytes) == Course::kRising);
}

// Ever larger inputs make every buffer grow, and that is no fault of this one.
bool grows_with_input(const History& history, std::span<const Run* const> runs) {
  const auto quartiles = [&](size_t end) {
    std::vector<double> bytes;
    for (const Run* run : runs.first(end).last((runs.size() + 3) / 4))
      bytes.push_back(static_cast<double>(run->temporary_bytes));
    std::ranges::sort(bytes);
    return std::pair(bytes[bytes.size() / 4], bytes[bytes.size() * 3 / 4]);
  };
  const auto own = stretches_of(history, runs.size(), &Amount::bytes);
  const double before = quartiles(runs.size() / 2).second, after = quartiles(runs.size()).first;
  return (after - before) * own[1].mean > kWithTemporaries * before * (own[3].mean - own[1].mean);
}

}  // namespace

Verdict classify(const History& history, std::span<const Run* const> runs) {
  const Step last = runs.size(),
             newest = history.cohorts.empty() ? 0 : history.cohorts.rbegin()->first;
  Staircase level = floor_of(history, last, &Amount::blocks);
  const bool rose_often = after_warm_up(level).size() >= kFewestRises;
  // Where an inferred loop ends is not certain, so one rise just there is no reason for doubt.
  if (runs.back()->recorded->inferred && last > kFewestRises && !rose_often &&
      level.rises.size() > 1 && level.rises.back().step == last)
    level.rises.pop_back();
  const Course of_level = course_of(level, newest);
  if (history.lifetimes.empty()) {
    if (of_level != Course::kLevel)
      return of_level == Course::kRising ? Verdict::kLeak : Verdict::kUndecided;
    return rose_often ? Verdict::kBoundedCache : Verdict::kOneTime;
  }

  const Staircase stuck = stuck_blocks_of(history, last);
  const bool are_many_stuck = stuck.rises.size() > 1 && shows_in_level(stuck, history, level);
  const Course climb = climb_of(history, level, &Amount::blocks);
  Course course = std::max({rose_often ? of_level : Course::kLevel,
                            rose_often && climb == Course::kUnsure ? Course::kLevel : climb,
                            are_many_stuck ? course_of(stuck, 0) : Course::kLevel});
  if (course != Course::kLevel && has_ceiling(history, last)) course = Course::kLevel;
  if (course == Course::kRising) return Verdict::kLeak;
  if (is_growing(history, last, newest) && !grows_with_input(history, runs))
    return Verdict::kGrowing;
  if (course == Course::kUnsure) return Verdict::kUndecided;
  if (history.most_cohorts <= 1) return Verdict::kRolling;
  return history.pile_dropped ? Verdict::kFreedLate : Verdict::kBoundedCache;
}

}  // namespace vramtrace
