// What the simulator tells us of the ways in which it was no GPU, so that a report can say so.
#pragma once

#include <cstdint>

namespace vramtrace::cuda {

// Whether a request for device memory may be sized by a count that no kernel computed. If so, it
// records a note. Call it only from `guarded` work.
bool suspect_invented_size(uint64_t bytes);

}  // namespace vramtrace::cuda
