// The tracer's variables. A process whose parent left them out has them all the same, but hidden
// from the program: see children/environment.h.
#pragma once

#include <string_view>

namespace vramtrace {

// It lists what a parent's tracer has added to this environment, each as NAME=VALUE.
inline constexpr std::string_view kAdditionsVariable = "VRAMTRACE_ADDED";
inline constexpr char kAdditionSeparator = '\x1f';

// Not getenv or setenv: a shell replaces those with its own, which do not work before its main.
char** find_variable(char* const* environment, std::string_view name);

// Ended by a null pointer, as an environment is.
char* const* added_variables();

// From the environment, or else from the additions. Its `data()` is null if it is in neither.
std::string_view variable(std::string_view name);

}  // namespace vramtrace
