// Masks the secrets in a line of source code.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/secrets.h"

namespace vramtrace {

// Those are the literals in a value that is given to a name such as `token` or "API_KEY".
inline std::string mask_source_line(std::string_view line) {
  using namespace secrets;
  enum class Name { kNone, kBare, kQuoted };
  Name secret_name = Name::kNone;  // that has just been read
  std::optional<int> value_depth;  // in brackets, while its value is being read
  int depth = 0;
  std::string masked;
  for (size_t place = 0, end = 0; place < line.size(); place = end) {
    const char first = line[place];
    end = is_quote(first) ? end_of_quoted(line, place) : place + 1;
    while (is_in_name(first) && end < line.size() && is_in_name(line[end])) ++end;
    const std::string_view token = line.substr(place, end - place);
    if (is_quote(first)) {
      const bool is_closed = token.size() > 1 && token.back() == first;
      const std::string_view text = token.substr(1, token.size() - 1 - is_closed);
      masked += first + (value_depth ? std::string(kMask) : mask_values(mask_urls(text)));
      masked.append(is_closed, first);
      const bool is_name = std::ranges::all_of(text, is_in_name) && is_secret(text);
      secret_name = is_name ? Name::kQuoted : Name::kNone;
      continue;
    }
    masked += token;
    if (first == ' ' || (first == ']' && secret_name == Name::kQuoted)) {
      depth -= first == ']';
      continue;
    }
    depth += (first == '(' || first == '[' || first == '{') -
             (first == ')' || first == ']' || first == '}');
    if (depth < value_depth || (depth == value_depth && (first == ',' || first == ';')))
      value_depth.reset();
    const bool gives_value =
        first == '=' || first == ':' || (first == ',' && secret_name == Name::kQuoted);
    if (gives_value && secret_name != Name::kNone && !value_depth) value_depth = depth;
    secret_name = is_secret(token) ? Name::kBare : Name::kNone;
  }
  return masked;
}

}  // namespace vramtrace
