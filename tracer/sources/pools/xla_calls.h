// The calls in which JAX and TensorFlow run a compiled function. One makes many blocks with the
// same stacks, and TensorFlow may make them on other threads.
#pragma once

namespace vramtrace::pools {

// Call it from `guarded` work for each request, before its stacks are captured. Returns whether an
// earlier request was of the same call.
bool join_call();

}  // namespace vramtrace::pools
