#include "analyzer/analysis/trends/climb.h"

#include <algorithm>

#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

using namespace tunables;
using Figure = double Stretch::*;

struct Line {
  double slope;
  double sigmas;  // the slope, in its standard errors
};

// By least squares. A level changes slowly, so single runs would not be independent samples.
Line line_through(std::span<const Stretch> stretches, Figure figure) {
  const auto count = static_cast<double>(stretches.size());
  double mean = 0, xx = 0, xy = 0, yy = 0;
  for (const Stretch& each : stretches) mean += each.*figure / count;
  for (double x = (1 - count) / 2; const Stretch& each : stretches) {
    const double y = each.*figure - mean;
    xx += x * x, xy += x * y, yy += y * y;
    ++x;
  }
  const double slope = xy / xx, unexplained = std::max(yy - slope * xy, 1e-9);
  return {slope, slope / std::sqrt(unexplained / (count - 2) / xx)};
}

// How sure a steady rise is. A warm-up has flattened by the later half, so that must show it too.
double sigmas_of_climb(std::span<const Stretch> stretches, Figure figure, double noise) {
  const Line whole = line_through(stretches, figure);
  const Line late = line_through(stretches.last(stretches.size() / 2), figure);
  const double gain = late.slope * static_cast<double>(stretches.size()) / 2;
  if (gain < kClearOfNoise * noise || late.slope < whole.slope / 2) return 0;
  return std::min(whole.sigmas, 3 * late.sigmas);  // half the points give a third of the sigmas
}

}  // namespace

Course climb_of(const History& history, const Staircase& floor, Measure measure) {
  constexpr Step kMost = 16;
  const Step count = std::min(kMost, floor.end / 2);
  if (floor.noise == 0 || count < kMost / 2) return Course::kLevel;
  const std::vector<Stretch> stretches = stretches_of(history, floor.end, measure, count);
  // Stretches that share blocks move together, and so count for less.
  const double overlap = 1 + 2.0 * history.usual_lifetime() * count / floor.end;
  const double sigmas = std::max(sigmas_of_climb(stretches, &Stretch::mean, floor.noise),
                                 sigmas_of_climb(stretches, &Stretch::least, floor.noise)) /
                        std::sqrt(overlap);
  if (sigmas * count / kMost > kClimbSigmas) return Course::kRising;
  return sigmas > kDoubtSigmas ? Course::kUnsure : Course::kLevel;
}

bool ends_on_a_high(const History& history, Step last) {
  const auto quarters = stretches_of(history, last, &Amount::blocks);
  return std::ranges::adjacent_find(quarters, std::greater_equal(), &Stretch::mean) ==
             quarters.end() &&
         static_cast<double>(history.live.blocks) >
             std::max({quarters[0].most, quarters[1].most, quarters[2].most});
}

}  // namespace vramtrace
