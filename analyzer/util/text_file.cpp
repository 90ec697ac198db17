#include "analyzer/util/text_file.h"

#include <iconv.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

// As PowerShell writes a file. Its byte order mark says which end comes first.
std::string from_utf16(std::string bytes, const std::filesystem::path& path) {
  std::string text(bytes.size() * 2, '\0');
  char *in = bytes.data(), *out = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter != reinterpret_cast<iconv_t>(-1)) {
    iconv(converter, &in, &unread, &out, &room);
    iconv_close(converter);
  }
  if (unread > 0) throw UserError("cannot read {} as UTF-16: save it as UTF-8", path.string());
  return text.substr(0, text.size() - room);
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
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text, path);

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
