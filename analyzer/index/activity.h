// Matches a second source's activity records to the hooks' events.
#pragma once

#include "analyzer/trace/events.h"

namespace vramtrace {

// Returns, by time, the allocations and frees that only the second source saw. The tracer drops
// the records that it can match itself, so this seldom has to read the file.
std::vector<Event> match_activity(ProcessImage& image);

}  // namespace vramtrace
