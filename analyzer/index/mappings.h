// CUPTI reports a block once for each context that maps it, so only the first of a block's records
// makes it, and only the last frees it.
#pragma once

#include "analyzer/trace/events.h"

namespace vramtrace {

// Of the records that match none of the hooks' events, those that make or free a block, by time.
// It reads the file again, which few programs' records call for.
std::vector<const ActivityRecord*> without_further_mappings(
    const ProcessImage& image, std::vector<const ActivityRecord*> records);

}  // namespace vramtrace
