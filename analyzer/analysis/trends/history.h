// What became of the blocks that one site left, over a series of runs.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analyzer/ledger/block.h"

namespace vramtrace {

// The end of a series' first run is step 1, and so on.
using Step = uint32_t;

struct History {
  struct Sample {
    Step step;
    Amount live;
    // A sample can stand for several, of which it is the last.
    Amount least;
    Amount most;
  };

  // The blocks that are still live, by the step at which they first survived.
  std::map<Step, Amount> cohorts;
  Amount live;
  // How many freed blocks survived each number of steps, in order. Large numbers are rounded up.
  std::vector<std::pair<uint32_t, uint64_t>> lifetimes;
  std::vector<Sample> samples;  // only where `live` changed
  Amount most_live;
  size_t most_cohorts = 0;
  bool pile_dropped = false;  // several cohorts were live, and later at most half as many

  void survived(Step step, Amount block);
  void freed(Step first_step, Step last_step, Amount block);
  // Call at each step at which blocks survived, or before which blocks were freed.
  void sample(Step step, size_t most_samples);

  [[nodiscard]] Amount live_at(Step step) const;
  [[nodiscard]] Step newest() const { return cohorts.empty() ? 0 : cohorts.rbegin()->first; }
  [[nodiscard]] uint32_t usual_lifetime() const;  // the median

 private:
  void thin_out();

  uint32_t changes_per_sample_ = 1;
  uint32_t changes_in_last_ = 1;
};

}  // namespace vramtrace
