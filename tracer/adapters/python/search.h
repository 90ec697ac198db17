// One search for the holders of the live blocks. It runs in a snapshot, while this thread waits.
#pragma once

#include <cstdint>
#include <set>

#include "tracer/adapters/python/cpython.h"

namespace vramtrace::python {

enum class Searched {
  kNothing,  // no block was worth it
  kSome,
  kInterrupted,  // by a signal handler's exception, which is now set
};

struct Question {
  uint32_t since_run = 0;  // about the blocks that were made once so many runs had begun
  // The id and code of a frame that has left the stack, but still has its locals.
  Object* returning = nullptr;
  // Only about the blocks of these Python stacks, and then it looks only near the program's names.
  const std::set<uint32_t>* piles = nullptr;
};

Searched search_for_holders(Question question);

}  // namespace vramtrace::python
