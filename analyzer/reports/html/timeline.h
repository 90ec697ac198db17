// A lane's memory over time, in a bounded number of points that keep every stretch's extremes.
#pragma once

#include <array>
#include <vector>

#include "analyzer/reports/html/lanes.h"

namespace vramtrace {

class Timeline {
 public:
  struct Point {
    uint64_t time = 0;
    uint64_t event = 0;  // how many allocations and frees there have been
    uint64_t total = 0;
    std::array<uint64_t, Lane::kMostBands + 1> bands{};  // those of the lane, and then all others
  };

  // A stretch ends after that share of the lane's events or of its time, whichever comes first.
  Timeline(const Lane& lane, uint64_t stretches);

  void begin_with(size_t band, uint64_t bytes, uint64_t time);  // a block that was there before
  void change(size_t band, uint64_t bytes, uint64_t time);
  [[nodiscard]] uint64_t total() const { return now_.total; }
  const std::vector<Point>& finish();

 private:
  void end_stretch();

  uint64_t most_events_;
  uint64_t most_time_;
  std::vector<Point> points_;
  Point now_, lowest_, highest_;
  uint64_t events_in_stretch_ = 0;
  uint64_t stretch_start_ = 0;
};

}  // namespace vramtrace
