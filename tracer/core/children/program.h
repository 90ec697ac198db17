// Looks at a program that is about to be started. Nothing here allocates.
#pragma once

namespace vramtrace::children {

// Whether the tracer can be added to its environment with no harm. If it will run untraced and
// that could matter, the launcher is told.
bool should_follow(const char* path, char* const* environment);

// The same for a name that is looked for along PATH.
bool should_follow_command(const char* name, char* const* environment);

}  // namespace vramtrace::children
