#include "analyzer/reports/html/cohorts.h"

#include <algorithm>
#include <utility>

namespace vramtrace {

void Cohorts::reach(const Moment& moment) {
  if (moment.ordinal % stride_ == 0) moments_.push_back(moment);
}

bool Cohorts::add(const Block& block, const Origin& origin, bool is_left_at_exit) {
  if (!is_left_at_exit && block.serial > moments_.back().last_serial) return false;
  const auto first = std::ranges::lower_bound(moments_, block.serial, {}, &Moment::last_serial);
  const auto [cohort, is_new] = amounts_.try_emplace(
      Key(&origin, first - moments_.begin(), is_left_at_exit ? kNever : moments_.size()));
  cohort.value() += Amount::of(block);
  return is_new;
}

void Cohorts::thin_out(uint64_t stride) {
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

}  // namespace vramtrace
