// The most that was live at any one step, of the blocks that were freed later.
#pragma once

#include <algorithm>
#include <map>

#include "analyzer/analysis/trends/history.h"

namespace vramtrace {

class LatePeak {
 public:
  // `cohorts` are the steps from which other blocks are still live.
  void freed(Step first, Step last, Amount block, const std::map<Step, Amount>& cohorts) {
    const Change change{static_cast<int64_t>(block.bytes), static_cast<int64_t>(block.blocks)};
    stretches_[first].shift(change);
    stretches_[last + 1].shift(
        {static_cast<int64_t>(-block.bytes), static_cast<int64_t>(-block.blocks)});
    if (stretches_.size() > 2 * cohorts.size() + 8) join_settled(last, cohorts);
  }

  [[nodiscard]] Amount most() const {
    Stretch all;
    for (const auto& [step, stretch] : stretches_) all.extend(stretch);
    return {static_cast<uint64_t>(all.peak.first), static_cast<uint64_t>(all.peak.second)};
  }

 private:
  using Change = std::pair<int64_t, int64_t>;  // in bytes and in blocks

  // The bytes wrap around, as a damaged trace can give any sizes.
  static Change sum(Change a, Change b) {
    return {static_cast<uint64_t>(a.first) + b.first, a.second + b.second};
  }

  // Steps that follow one another. Both figures are relative to the level before them.
  struct Stretch {
    Change total;
    Change peak;

    void shift(Change change) { *this = {sum(total, change), sum(peak, change)}; }
    void extend(const Stretch& next) {
      *this = {sum(total, next.total), std::max(peak, sum(total, next.peak))};
    }
  };

  // A later free can only shift the level from a live cohort's step on, or from a step to come.
  void join_settled(Step now, const std::map<Step, Amount>& cohorts) {
    for (auto earlier = stretches_.begin(), later = std::next(earlier);
         later != stretches_.end();) {
      const auto cohort = cohorts.upper_bound(earlier->first);
      if (later->first > now || (cohort != cohorts.end() && cohort->first <= later->first)) {
        earlier = later++;
      } else {
        earlier->second.extend(later->second);
        later = stretches_.erase(later);
      }
    }
  }

  std::map<Step, Stretch> stretches_;
};

}  // namespace vramtrace
