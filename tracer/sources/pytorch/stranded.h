// The memory of a private pool that a failed graph capture has left for good. No tensor has it, but
// it is no reserve either. Call these only from `guarded` work.
#pragma once

#include <cstdint>

namespace vramtrace::pytorch {

// A part that a tensor still has is stranded once that is freed.
void strand(uint32_t device, uint64_t address, uint64_t bytes, bool is_in_use);
void strand_if_due(uint64_t freed_tensor);

}  // namespace vramtrace::pytorch
