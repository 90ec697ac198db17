#include "analyzer/reports/html/timeline.h"

#include <algorithm>

namespace vramtrace {

// A stretch gives up to three points, so a lane with few enough events keeps them all.
Timeline::Timeline(const Lane& lane, uint64_t stretches)
    : most_events_(lane.events <= 6 * stretches ? 1 : lane.events / stretches + 1),
      most_time_((lane.last_time - lane.first_time) / stretches + 1) {}

void Timeline::begin_with(size_t band, uint64_t bytes, uint64_t time) {
  if (now_.event > 0) return change(band, bytes, time);
  now_.time = time;
  now_.total += bytes;
  now_.bands[band] += bytes;
  points_ = {now_};
}

void Timeline::change(size_t band, uint64_t bytes, uint64_t time) {
  if (events_in_stretch_ == most_events_ || time - stretch_start_ >= most_time_) end_stretch();
  now_.time = time;
  ++now_.event;
  now_.total += bytes;
  now_.bands[band] += bytes;
  const bool is_first = events_in_stretch_++ == 0;
  if (is_first) stretch_start_ = time;
  if (is_first || now_.total < lowest_.total) lowest_ = now_;
  if (is_first || now_.total > highest_.total) highest_ = now_;
}

const std::vector<Timeline::Point>& Timeline::finish() {
  end_stretch();
  return points_;
}

void Timeline::end_stretch() {
  if (std::exchange(events_in_stretch_, 0) == 0) return;
  std::array kept = {lowest_, highest_, now_};
  std::ranges::sort(kept, {}, &Point::event);
  for (const Point& point : kept) {
    if (points_.empty() || points_.back().event < point.event) points_.push_back(point);
  }
}

}  // namespace vramtrace
