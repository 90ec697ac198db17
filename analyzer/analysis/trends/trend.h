// How a site's memory moved over a series of runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/analysis/trends/history.h"

namespace vramtrace {

// In bytes, or for objects in their number.
struct Trend {
  static constexpr size_t kMostPoints = 1000;

  std::vector<uint64_t> points;  // at each run's end, or at evenly spaced ones if there are more
  double per_run = 0;            // the mean rise since it first had any
  const Run* last_run = nullptr;

  // How many more runs it takes to gain that much, if it goes on as it has lately.
  [[nodiscard]] double runs_to_gain(double bytes) const;

  // For two trends over the same runs.
  Trend& operator+=(const Trend& other) {
    points.resize(other.points.size());
    for (size_t index = 0; index < points.size(); ++index) points[index] += other.points[index];
    per_run += other.per_run;
    last_run = other.last_run;
    return *this;
  }
};

inline Trend trend_of(const Site& site, const History& history, std::span<const Run* const> runs,
                      size_t most_points) {
  const auto level_at = [&](size_t step) {
    const Amount live = history.live_at(step);
    return site.is_object() ? live.blocks : live.bytes;
  };
  Trend trend{.last_run = runs.back()};
  const size_t count = std::min({runs.size(), Trend::kMostPoints, most_points});
  for (size_t point = 1; point <= count; ++point) {
    trend.points.push_back(level_at(point * runs.size() / count));
  }
  if (!history.samples.empty() && history.samples.front().step < runs.size()) {
    const Step first = history.samples.front().step;
    const double rise =
        static_cast<double>(level_at(runs.size())) - static_cast<double>(level_at(first));
    trend.per_run =
        rise / static_cast<double>(runs.size() - first) / runs.front()->recorded->repetitions;
  }
  return trend;
}

}  // namespace vramtrace
