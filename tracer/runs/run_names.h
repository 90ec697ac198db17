// A run's name as the trace holds it.
#pragma once

#include <string>
#include <string_view>

namespace vramtrace {

// Without URLs' credentials, and not too long. Names that differ stay different, since runs with
// one name are judged as repetitions.
std::string recorded_name(std::string_view name);

}  // namespace vramtrace
