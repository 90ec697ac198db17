// A lane's blocks, grouped by origin and by the moments that they were live at. That is enough to
// say what persists between any two of those moments.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

struct Moment {
  enum class Kind { kStart, kRunBegin, kRunEnd, kPeak, kOutOfMemory };  // as in data.js

  Kind kind;
  uint32_t run;
  uint64_t time;
  uint64_t last_serial;  // of the blocks that were made before it
  uint64_t ordinal;      // it is kept while this is a multiple of the stride
};

class Cohorts {
 public:
  static constexpr uint32_t kNever = UINT32_MAX;

  // The origin, the first moment at which the blocks are live, and the first at which they are not.
  using Key = std::tuple<const Origin*, uint32_t, uint32_t>;

  explicit Cohorts(uint64_t start_time) : moments_{{Moment::Kind::kStart, 0, start_time}} {}

  void reach(const Moment& moment) {
    if (moment.ordinal % stride_ == 0) moments_.push_back(moment);
  }

  // Returns whether it began a cohort.
  bool add(const Block& block, const Origin& origin, bool is_left_at_exit) {
    if (!is_left_at_exit && block.serial > moments_.back().last_serial) return false;
    const auto first = std::ranges::lower_bound(moments_, block.serial, {}, &Moment::last_serial);
    const auto [cohort, is_new] = amounts_.try_emplace(
        Key(&origin, first - moments_.begin(), is_left_at_exit ? kNever : moments_.size()));
    cohort.value() += Amount::of(block);
    return is_new;
  }

  // Keeps fewer moments, and so fewer cohorts. Those that remain are still exact.
  void thin_out(uint64_t stride) {
    stride_ = stride;
    std::vector<uint32_t> places;  // of each moment, or else of the next that is kept
    for (const Moment& moment : std::exchange(moments_, {})) {
      places.push_back(moments_.size());
      reach(moment);
    }
    places.push_back(moments_.size());
    for (const auto& [key, amount] : std::exchange(amounts_, {})) {
      const auto [origin, first, end] = key;
      const uint32_t new_end = end == kNever ? kNever : places[end];
      if (places[first] != new_end) amounts_[{origin, places[first], new_end}] += amount;
    }
  }

  [[nodiscard]] const std::vector<Moment>& moments() const { return moments_; }
  [[nodiscard]] const HashMap<Key, Amount>& amounts() const { return amounts_; }
  [[nodiscard]] uint64_t stride() const { return stride_; }

 private:
  std::vector<Moment> moments_;
  HashMap<Key, Amount> amounts_;
  uint64_t stride_ = 1;
};

}  // namespace vramtrace
