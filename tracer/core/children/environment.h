// Keeps the tracer in a child whose environment would lose it. The child's tracer takes the
// additions out again as it starts, so the program has the environment that it was given.
#pragma once

#include <cstddef>
#include <string>

namespace vramtrace::children {

// These three do not allocate, so the child of a vfork may call them.
bool lacks_tracer(char* const* environment);
size_t room_for_additions(char* const* environment);
char* const* with_additions(char* const* environment, void* room);

// The same as assignments for a shell's command.
std::string additions_for_shell();
std::string quoted_for_shell(std::string_view text);

const char* tracer_path();

}  // namespace vramtrace::children
