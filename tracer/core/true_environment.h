#pragma once

namespace vramtrace {

// What getenv would return if we did not answer for some variables.
const char* true_value_of(const char* variable);
void* real_getenv();

// Not strcmp, which a sanitizer may not be ready to intercept.
inline bool is_named(const char* name, const char* wanted) {
  if (*name != *wanted) [[likely]]
    return false;
  while (*name && *name == *wanted) ++name, ++wanted;
  return *name == *wanted;
}

inline bool has_prefix(const char* name, const char* prefix) {
  while (*prefix && *name == *prefix) ++name, ++prefix;
  return !*prefix;
}

}  // namespace vramtrace
