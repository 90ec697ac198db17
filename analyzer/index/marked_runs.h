// Each host's marks become the runs of an image with pid 0, an ancestor of that host's processes.
#pragma once

#include "analyzer/trace/trace.h"

namespace vramtrace {

void add_marked_runs(Trace& trace);

}  // namespace vramtrace
