#include "analyzer/util/text_file.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::string text;
  uint32_t high = 0;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    uint32_t point =
        static_cast<uint8_t>(bytes[big_endian]) | static_cast<uint8_t>(bytes[!big_endian]) << 8;
    if (point >> 10 == 0x36) {
      high = point & 0x3ff;
      continue;
    }
    if (point >> 10 == 0x37) point = 0x10000 + (high << 10 | (point & 0x3ff));
    int rest = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text += static_cast<char>((rest > 0 ? 0xff80 >> rest : 0) | point >> 6 * rest);
    while (rest-- > 0) text += static_cast<char>(0x80 | (point >> 6 * rest & 0x3f));
  }
  return text;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  // With a no-break space, a byte order mark and a zero-width space.
  constexpr std::string_view kBlanks[] = {" ", "\t", "\u00a0", "\ufeff", "\u200b"};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  constexpr size_t kLargest = 4 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargest + 1, '\0');
  if (file) file.read(text.data(), kLargest + 1);
  if (!file.is_open() || file.bad())
    throw UserError("cannot read {}: {}", path.string(), strerror(errno));
  text.resize(file.gcount());
  if (text.size() > kLargest) throw UserError("{} is larger than 4 MiB", path.string());
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    text = from_utf16(text, text[0] == '\xfe');

  std::vector<std::string> lines;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    lines.emplace_back(trimmed(line));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : !rest.empty());
  }
  return lines;
}

}  // namespace vramtrace
