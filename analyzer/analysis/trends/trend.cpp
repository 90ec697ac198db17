#include "analyzer/analysis/trends/trend.h"

#include <algorithm>

namespace vramtrace {

Trend& Trend::operator+=(const Trend& other) {
  points.resize(other.points.size());
  for (size_t index = 0; index < points.size(); ++index) points[index] += other.points[index];
  per_run += other.per_run;
  last_run = other.last_run;
  return *this;
}

Trend trend_of(const Site& site, const History& history, std::span<const Run* const> runs,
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
    trend.per_run = rise / static_cast<double>(runs.size() - first);
  }
  return trend;
}

}  // namespace vramtrace
