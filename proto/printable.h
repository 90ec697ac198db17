// Makes anyone's text safe to show on a terminal.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace vramtrace {

// The length of the printable UTF-8 character that starts `text`, or 0.
inline size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7f;
  const size_t length = std::countl_one(first);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t point = first & (0x7f >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if (byte >> 6 != 2) return 0;
    point = point << 6 | (byte & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};  // 0x80 to 0x9f are controls
  const bool reorders_text =
      (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  const bool valid = point >= kSmallest[length] && point <= 0x10ffff && point >> 11 != 0x1b;
  return valid && !reorders_text ? length : 0;
}

// Other bytes become \x1b and the like.
inline std::string printable(std::string_view text) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += {'\\', 'x', kDigits[text[0] >> 4 & 0xf], kDigits[text[0] & 0xf]};
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace vramtrace
