// How a site's memory moved over a series of runs.
#pragma once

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

  // For two trends over the same runs.
  Trend& operator+=(const Trend& other);
};

Trend trend_of(const Site& site, const History& history, std::span<const Run* const> runs,
               size_t most_points);

}  // namespace vramtrace
