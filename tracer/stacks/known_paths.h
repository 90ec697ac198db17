// Recognizes a native stack that was walked before, several times as fast as unwinding it.
#pragma once

#include "tracer/stacks/frame_rule.h"
#include "tracer/stacks/stack_cache.h"

namespace vramtrace {

// Makes `fingerprint` stand for the frames that `unwind` would give. Its first value must change
// whenever code may have been unloaded. Returns false for a stack that needs the full unwinder,
// and for new ones once 8 MiB of them are known.
bool fingerprint_native_frames(Fingerprint& fingerprint, CodeRange enough);

}  // namespace vramtrace
