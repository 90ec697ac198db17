// What a site's history says about its level: staircases that never go down, and plain summaries.
#pragma once

#include <cmath>

#include "analyzer/analysis/trends/history.h"

namespace vramtrace {

using Measure = uint64_t Amount::*;

struct Staircase {
  struct Rise {
    Step step;
    double amount;
  };

  std::vector<Rise> rises;
  Step end;                 // nothing can be known of later steps
  double noise = 0;         // how far the level stands above its floor, for all but a brief time
  double deepest_drop = 0;  // and at most

  // Over the steps after that share of them.
  [[nodiscard]] double gain_after(double share) const;
  [[nodiscard]] size_t rises_after(double share) const;
};

// The floor at a step is the least that is live from then on. A rise is one by more than the noise.
Staircase floor_of(const History& history, Step last, Measure measure);

// The blocks that have far outlived all the freed ones. This shows a slow loss under a noisy level.
Staircase stuck_blocks_of(const History& history, Step last);

struct Stretch {
  double least = INFINITY;
  double mean = 0;
  double most = 0;
};

// The steps in so many equal parts.
std::vector<Stretch> stretches_of(const History& history, Step last, Measure measure,
                                  size_t count = 4);

}  // namespace vramtrace
