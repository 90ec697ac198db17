// LeakSanitizer's patterns: found anywhere in the text, with * for anything, and ^ and $ for its
// ends.
#pragma once

#include <string_view>

namespace vramtrace {

inline bool matches(std::string_view pattern, std::string_view text) {
  bool at_start = pattern.starts_with('^');
  const bool at_end = pattern.ends_with('$');
  pattern = pattern.substr(at_start, pattern.size() - at_start - at_end);
  for (size_t star = 0; (star = pattern.find('*')) != pattern.npos; at_start = false) {
    const size_t found = text.find(pattern.substr(0, star));
    if (found == text.npos || (at_start && found != 0)) return false;
    text.remove_prefix(found + star);
    pattern.remove_prefix(star + 1);
  }
  if (at_start) return at_end ? text == pattern : text.starts_with(pattern);
  return at_end ? text.ends_with(pattern) : text.find(pattern) != text.npos;
}

}  // namespace vramtrace
