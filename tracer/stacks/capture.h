// The calling thread's native and Python stacks, as ids in the trace.
#pragma once

#include <atomic>
#include <set>

#include "tracer/core/recorder.h"
#include "tracer/stacks/frame_rule.h"

namespace vramtrace {

StackIds capture_stacks();

// For a free, whose stacks only serve as examples: those of a thread's first calls, then of a few.
// Each test starts afresh, so that which lines are seen does not depend on the tests' order.
// Python's tests mostly reach the same native code, which costs most to unwind. So under Python
// the first calls have a native stack only while new ones keep turning up.
StackIds sample_stacks();
inline constinit std::atomic<uint64_t> tests_begun = 0;

// A stack of one frame, by which the analyzer can name the variable at that address.
uint32_t stack_for_variable(uint64_t address);

// Until it is replaced, `listener` is called before each of this thread's captures. It may be null.
void call_before_captures(void (*listener)());

// Called from `guarded` work after a native stack is first seen, as one through a new library is.
inline constinit std::atomic<void (*)()> on_new_stack = nullptr;

// The native stacks so far that have a frame in this code.
std::set<uint32_t> stacks_through(CodeRange code);

// From now on this thread works for the thread whose stacks were `caller`, and its own stacks
// continue there.
void work_on_behalf_of(StackIds caller);

}  // namespace vramtrace
