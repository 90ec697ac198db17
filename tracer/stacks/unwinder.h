// Walks the calling thread's native stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace vramtrace {

struct Unwound {
  size_t depth;
  bool truncated;  // the stack goes on, past the buffer or through code with no unwind tables
};

struct CodeRange {
  uint64_t start = 0;
  uint64_t size = 0;
};

// Fills `return_addresses`, innermost first, starting with the address in the caller of `unwind`.
// It only reads the stack, and owns no descriptor. It may stop after a frame in `enough`.
Unwound unwind(std::span<uint64_t> return_addresses, CodeRange enough = {});

// The rules remembered for each address are wrong once other code is loaded there.
void forget_unwind_rules();

}  // namespace vramtrace
