#include "analyzer/analysis/trends/history.h"

#include <algorithm>
#include <bit>

namespace vramtrace {
namespace {

History::Sample joined(const History::Sample& earlier, const History::Sample& later) {
  return {later.step,
          later.live,
          {std::min(earlier.least.bytes, later.least.bytes),
           std::min(earlier.least.blocks, later.least.blocks)},
          {std::max(earlier.most.bytes, later.most.bytes),
           std::max(earlier.most.blocks, later.most.blocks)}};
}

}  // namespace

void History::survived(Step step, Amount block) {
  cohorts[step] += block;
  live += block;
}

void History::freed(Step first_step, Step last_step, Amount block) {
  if ((cohorts[first_step] -= block).blocks == 0) cohorts.erase(first_step);
  live -= block;

  uint32_t lifetime = last_step - first_step + 1;
  if (lifetime > 64) lifetime |= std::bit_floor(lifetime) / 8 - 1;
  auto place = std::ranges::lower_bound(lifetimes, std::pair(lifetime, uint64_t{0}));
  if (place == lifetimes.end() || place->first != lifetime)
    place = lifetimes.insert(place, {lifetime, 0});
  ++place->second;
}

void History::sample(Step step, size_t most_samples) {
  most_live = std::max(most_live, live);
  most_cohorts = std::max(most_cohorts, cohorts.size());
  pile_dropped |= most_cohorts >= 2 && cohorts.size() <= most_cohorts / 2;
  if (live == live_at(step)) return;

  const Sample now{step, live, live, live};
  if (changes_in_last_ < changes_per_sample_) {
    samples.back() = joined(samples.back(), now);
    ++changes_in_last_;
    return;
  }
  while (samples.size() >= most_samples) thin_out();
  samples.push_back(now);
  changes_in_last_ = 1;
}

// The first sample stays as it is, since it says when the site began.
void History::thin_out() {
  std::vector<Sample> fewer{samples.front()};
  for (size_t index = 1; index < samples.size(); index += 2) {
    fewer.push_back(joined(samples[index], samples[std::min(index + 1, samples.size() - 1)]));
  }
  samples = std::move(fewer);
  changes_per_sample_ *= 2;
}

uint32_t History::usual_lifetime() const {
  uint64_t all = 0, shorter = 0;
  for (const auto& [lifetime, blocks] : lifetimes) all += blocks;
  for (const auto& [lifetime, blocks] : lifetimes) {
    if ((shorter += blocks) * 2 >= all) return lifetime;
  }
  return 0;
}

Amount History::live_at(Step step) const {
  const auto after = std::ranges::upper_bound(samples, step, {}, &Sample::step);
  return after == samples.begin() ? Amount() : std::prev(after)->live;
}

}  // namespace vramtrace
