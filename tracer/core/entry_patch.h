// Hooks a function that is called directly, by rewriting its first instructions.
#pragma once

namespace vramtrace {

// `wrap` gets a function that does what the original did, and returns what is to run instead, or
// null. Code that does not begin as expected is left as it is.
void patch_entry(void* function, void* (*wrap)(void* real));

}  // namespace vramtrace
