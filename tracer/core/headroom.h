// How much more memory this process and its children could take before one of them is killed.
#pragma once

#include <cstdint>

namespace vramtrace {

// In bytes: the least that the machine, or any control group around the process, has to spare.
uint64_t memory_headroom();

}  // namespace vramtrace
