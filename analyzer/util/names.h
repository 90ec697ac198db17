#pragma once

#include <string>
#include <string_view>

namespace vramtrace {

// A symbol as people write it: demangled, without return type, parameters, template arguments or
// the compiler's suffixes. It is then also the same from one build to the next.
std::string readable_function(const char* symbol);
// A function's static reads "workspace()::one".
std::string readable_variable(const char* symbol);

// The same, for a name that is already demangled.
std::string without_signature(std::string_view text);

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace vramtrace
