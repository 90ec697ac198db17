// What the page draws of each lane, in a size that does not follow the number of events.
#pragma once

#include <vector>

#include "analyzer/reports/html/cohorts.h"
#include "analyzer/reports/html/timeline.h"

namespace vramtrace {

struct Picture {
  Lane lane;
  Timeline timeline;
  Cohorts cohorts;

  struct Refusal {
    uint64_t time;
    uint64_t in_use;
    uint64_t requested;
  };
  std::vector<Refusal> refusals;
};

// By rank, process and device. It replays the trace twice.
std::vector<Picture> pictures_of(const Report& report);

}  // namespace vramtrace
