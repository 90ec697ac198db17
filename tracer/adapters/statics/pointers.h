// Looks for blocks' addresses in the program's globals and statics, and in the heap behind them.
#pragma once

#include "tracer/core/address_filter.h"

namespace vramtrace::statics {

// `found` also gets addresses of blocks that are gone.
void find_pointers(const AddressFilter& blocks, void (*found)(uint64_t variable, uint64_t block));

}  // namespace vramtrace::statics
