// Commands for people to paste.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

namespace vramtrace {

inline std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char each) {
    return isalnum(each) || (each != 0 && strchr("/._+-=:,", each));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char each : text) word += each == '\'' ? "'\\''" : std::string(1, each);
  return word + "'";
}

inline std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace vramtrace
