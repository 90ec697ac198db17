// Masks the secrets in a line of source code.
#pragma once

#include <string>
#include <string_view>

namespace vramtrace {

// Those are the literals in a value that is given to a name such as `token` or "API_KEY".
std::string mask_source_line(std::string_view line);

}  // namespace vramtrace
