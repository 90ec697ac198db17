// Moves the blame from a native wrapper of the allocator to the caller that is at fault.
#pragma once

#include "analyzer/analysis/free_sites.h"

namespace vramtrace {

// Trends are judged at the wrapper, as its callers may share one bound. This comes afterwards.
std::vector<Judgement> blame_callers(std::vector<Judgement> judgements, const FreeSites& frees, SiteTable& sites);

}  // namespace vramtrace
