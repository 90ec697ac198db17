// One search for the holders of the live blocks. It runs in a snapshot, while this thread waits.
#pragma once

#include <cstdint>

#include "tracer/adapters/python/cpython.h"

namespace vramtrace::python {

enum class Searched {
  kNothing,  // no block was worth it
  kSome,
  kInterrupted,  // by a signal handler's exception, which is now set
};

// For the blocks that were made once `since_run` runs had begun. `returning` is null, or the id and
// code of a frame that has left the stack but still has its locals.
Searched search_for_holders(uint32_t since_run, Object* returning = nullptr);

}  // namespace vramtrace::python
