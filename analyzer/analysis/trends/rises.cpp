#include "analyzer/analysis/trends/rises.h"

#include <algorithm>
#include <ranges>

#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

void measure_noise(const History& history, Measure measure, Staircase& stairs) {
  std::vector<std::pair<double, Step>> heights;  // above the floor, and for how many steps
  uint64_t floor = UINT64_MAX;
  Step end = stairs.end + 1;
  for (const History::Sample& sample : history.samples | std::views::reverse) {
    const Step start = std::clamp<Step>(tunables::kWarmUpRuns, sample.step, end);
    floor = std::min(floor, sample.least.*measure);
    if (sample.most.*measure > floor)
      heights.emplace_back(sample.most.*measure - floor, end - start);
    end = start;
  }
  std::ranges::sort(heights, std::greater());
  double left = tunables::kBrief * (stairs.end + 1 - end);
  for (const auto& [height, steps] : heights) {
    stairs.deepest_drop = std::max(stairs.deepest_drop, height);
    if ((left -= steps) < 0) stairs.noise = std::max(stairs.noise, height);
  }
}

}  // namespace

double Staircase::gain_after(double share) const {
  double gain = 0;
  for (const Rise& rise : rises) gain += rise.step > share * end ? rise.amount : 0;
  return gain;
}

size_t Staircase::rises_after(double share) const {
  return std::ranges::count_if(rises, [&](const Rise& rise) { return rise.step > share * end; });
}

Staircase floor_of(const History& history, Step last, Measure measure) {
  Staircase stairs{.end = last};
  measure_noise(history, measure, stairs);
  // Blocks that come and go by chance swing by the root of their number, however slowly.
  const double by_chance = static_cast<double>(history.live.*measure) /
                           std::sqrt(std::max<double>(1, static_cast<double>(history.live.blocks)));
  stairs.noise = std::clamp(tunables::kSwing * by_chance, stairs.noise, 2 * stairs.noise);
  uint64_t floor = history.live.*measure, tread = floor;
  for (size_t place = history.samples.size(); place-- > 0;) {
    floor = std::min(floor, place > 0 ? history.samples[place - 1].least.*measure : 0);
    if (static_cast<double>(tread - floor) <= stairs.noise) continue;
    stairs.rises.push_back(
        {history.samples[place].step, static_cast<double>(std::exchange(tread, floor) - floor)});
  }
  std::ranges::reverse(stairs.rises);
  return stairs;
}

Staircase stuck_blocks_of(const History& history, Step last) {
  if (history.lifetimes.empty()) return {.end = last};
  const double age = tunables::kStuckAge * history.lifetimes.back().first;
  Staircase stairs{.end = static_cast<Step>(std::max(0.0, last - age))};
  for (const auto& [step, amount] : history.cohorts) {
    if (step <= stairs.end) stairs.rises.push_back({step, static_cast<double>(amount.blocks)});
  }
  return stairs;
}

std::vector<Stretch> stretches_of(const History& history, Step last, Measure measure,
                                  size_t count) {
  std::vector<Stretch> stretches(count);
  for (uint64_t number = 0; Stretch & stretch : stretches) {
    const Step first = last * number / count + 1, after = last * ++number / count + 1;
    Step end = after;
    for (const History::Sample& sample : history.samples | std::views::reverse) {
      const Step start = std::clamp(sample.step, first, end);
      if (start == end) continue;
      stretch.mean += static_cast<double>(sample.live.*measure) * (end - start) / (after - first);
      stretch.least = std::min(stretch.least, static_cast<double>(sample.least.*measure));
      stretch.most = std::max(stretch.most, static_cast<double>(sample.most.*measure));
      end = start;
    }
  }
  return stretches;
}

}  // namespace vramtrace
