// The life of the traced process: its start and end, and who it is.
#pragma once

#include <string>

namespace vramtrace {

// An encoded Process message.
std::string describe_process();

}  // namespace vramtrace
