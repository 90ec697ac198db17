#include "analyzer/analysis/trends/growth.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "analyzer/analysis/trends/climb.h"
#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

using namespace tunables;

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

// Sizes that are drawn at random set records too, so they must rise often, or by much.
Course sizes_rise(const History& history, Step last) {
  const auto bytes = stretches_of(history, last, &Amount::bytes);
  const auto blocks = stretches_of(history, last, &Amount::blocks);
  if (blocks[3].mean > kMoreBlocks * blocks[1].mean &&
      bytes[3].mean * blocks[1].mean <= kMoreBlocks * bytes[1].mean * blocks[3].mean)
    return Course::kLevel;
  const Staircase sizes = floor_of(history, last, &Amount::bytes);
  const Rises lately = Rises(sizes.rises).last(sizes.rises_after(0.5));
  // A sum of random sizes wanders for as long as its blocks live.
  if (sizes.noise > 0 && history.usual_lifetime() > std::max(1.0, kBrief * last))
    return Course::kLevel;
  // One change of size takes as long to pass through a queue as its blocks live.
  if (sizes.rises_after(0.25) >= kFewestSizeRises && !lately.empty() &&
      lately.back().step - lately.front().step >= history.usual_lifetime() &&
      course_of(sizes, history.newest()) == Course::kRising)
    return Course::kRising;
  if (multiplies(sizes)) return Course::kRising;
  return history.lifetimes.back().first <= last / 8 ? climb_of(history, sizes, &Amount::bytes)
                                                    : Course::kLevel;
}

}  // namespace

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

Course growth_of(const History& history, std::span<const Run* const> runs) {
  const Course course = sizes_rise(history, runs.size());
  return course == Course::kLevel || grows_with_input(history, runs) ? Course::kLevel : course;
}

}  // namespace vramtrace
