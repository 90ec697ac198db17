#include "analyzer/analysis/trends/course.h"

#include <algorithm>

#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

using namespace tunables;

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

}  // namespace

Rises after_warm_up(const Staircase& stairs) {
  const Step warm_up = std::clamp(static_cast<int>(stairs.end) - kFewestRises, 1, kWarmUpRuns);
  return {std::ranges::upper_bound(stairs.rises, warm_up, {}, &Staircase::Rise::step),
          stairs.rises.end()};
}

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

}  // namespace vramtrace
