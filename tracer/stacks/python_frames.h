// Reads the calling thread's CPython frames.
#pragma once

#include <atomic>
#include <vector>

#include "tracer/stacks/stack_cache.h"
#include "tracer/stacks/stack_table.h"
#include "tracer/stacks/unwinder.h"

namespace vramtrace {

// Adds the id of each frame to `stack`; none if the thread runs no Python that we can read.
//
// It never takes the GIL, which would deadlock under an allocator's lock. None is needed: only
// this thread changes its own frames, and they keep their code objects alive.
void walk_python_frames(RawStack& stack);

// Where each frame lies, innermost first. That identifies a call for as long as it lasts.
std::vector<const void*> python_frame_addresses();

// Whether `test` holds for any frame.
bool any_python_frame(bool (*test)(std::string_view function, std::string_view file));

// A program can load Python at any time. Until this has found it, there are no Python frames.
bool notice_new_python();

// The interpreter's loop. From there outwards, the Python frames say all that the native ones do.
CodeRange python_evaluation_code();

// The same walk, much faster as it looks nothing up. Returns whether there were any frames.
bool fingerprint_python_frames(Fingerprint& fingerprint);

// Both walks end at this code object, which must never die. It is for a test runner's function
// whose many callers are always the same.
inline constinit std::atomic<const void*> caller_of_tests = nullptr;

}  // namespace vramtrace
