// Which processes are ranks. Children inherit a rank's variable, and so do launchers within a job.
#pragma once

#include "analyzer/trace/trace.h"

namespace vramtrace {

// Takes `rank` from each image that only inherited it. Call it once parents are known.
void settle_ranks(Trace& trace);

// The rank that the image is or descends from; failing that, the worker. May be null.
const ProcessImage* member_of(const ProcessImage& image);

// "rank 2", "worker gw1", "process 4711 of rank 2", "process 4711"
std::string label_of(const ProcessImage& image);

}  // namespace vramtrace
