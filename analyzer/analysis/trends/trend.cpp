#include "analyzer/analysis/trends/trend.h"

#include <cmath>

namespace vramtrace {

// By the gains of the last three quarters: exponential, a power of the runs, or else straight.
double Trend::runs_to_gain(double bytes) const {
  const auto runs = static_cast<double>(last_run->series->repetitions);  // 0 across tests
  if (points.size() < 16 || runs == 0) return bytes / per_run;
  const size_t width = points.size() / 4;
  const auto gain = [&](size_t quarters_ago) {
    const size_t end = points.size() - 1 - quarters_ago * width;
    return static_cast<double>(points[end]) - static_cast<double>(points[end - width]);
  };
  const double quarter = runs * static_cast<double>(width) / static_cast<double>(points.size());
  const double early = gain(2), middle = gain(1), late = gain(0);
  if (late <= 0 || middle < 0) return bytes / per_run;
  const double before = early > 0 ? middle / early : 1, lately = middle > 0 ? late / middle : 1;
  if (std::min(before, lately) > 1.1 && lately > 0.95 * before)
    return quarter * std::log1p(bytes / late * (1 - 1 / lately)) / std::log(lately);
  const double power = 1 + std::log(lately) / std::log(7.0 / 5);
  if ((std::min(before, lately) > 1.1 || std::max(before, lately) < 0.9) && power > 0.1) {
    const double scale = late / (1 - std::pow(1 - quarter / runs, power));
    return runs * (std::pow(1 + bytes / scale, 1 / power) - 1);
  }
  return bytes * quarter / (early > 0 ? (middle + late) / 2 : late);
}

}  // namespace vramtrace
