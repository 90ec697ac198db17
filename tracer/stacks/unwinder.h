// Has libunwind walk the calling thread's native stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tracer/stacks/frame_rule.h"

namespace vramtrace {

struct Unwound {
  size_t depth;
  bool truncated;  // the stack goes on, past the buffer or through code with no unwind tables
};

// Fills `return_addresses`, innermost first, starting with the address in the caller of `unwind`.
// It only reads the stack, and owns no descriptor. It may stop after a frame in `enough`.
Unwound unwind(std::span<uint64_t> return_addresses, CodeRange enough = {});

}  // namespace vramtrace
