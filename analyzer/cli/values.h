// Catches what a shell or a CI file makes of an option's value by mistake.
#pragma once

#include <CLI/CLI.hpp>

namespace vramtrace {

// Refuses an empty value, as from an unset variable, and another option in a value's place. Expands
// the ~ of a path, which a shell leaves alone after "=".
void check_values(CLI::App& command);

}  // namespace vramtrace
