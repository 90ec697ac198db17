#include "analyzer/util/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <vector>

namespace vramtrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t end = 0; end != kNone; text.remove_prefix(end + 1)) {
    end = text.find('\n');
    lines.push_back(text.substr(0, end));
  }
  return lines;
}

// How many bytes of `line` fit. Some characters take two columns.
size_t bytes_within(std::string_view line, size_t columns) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  size_t bytes = 0;
  for (size_t used = 0; bytes < line.size();) {
    wchar_t letter = 0;
    mbstate_t state{};
    const auto length =
        static_cast<ssize_t>(mbrtowc(&letter, &line[bytes], line.size() - bytes, &state));
    used += length > 0 && wcwidth(letter) >= 0 ? wcwidth(letter) : 1;
    if (used > columns) break;
    bytes += std::max<ssize_t>(length, 1);
  }
  uselocale(before);
  return bytes;
}

size_t indentation_of(std::string_view line) {
  return std::min(line.find_first_not_of(' '), line.size());
}

// Whether `next` goes on with a sentence that was broken for a wider page.
bool continues(std::string_view line, std::string_view next) {
  const size_t indent = indentation_of(line);
  return indent > 0 && indentation_of(next) == indent && !line.ends_with('.') &&
         !line.ends_with(':') && line.find("  ", indent) == kNone &&
         next.find("  ", indent) == kNone && next.ends_with('.') && !next.empty() &&
         !isupper(static_cast<unsigned char>(next[indent]));
}

// A row such as "label    value" goes on under its value.
size_t hanging_indent(std::string_view line, size_t width) {
  const size_t indent = indentation_of(line);
  const size_t value = line.find_first_not_of(' ', line.find("  ", indent));
  const size_t wanted = value != kNone ? value : indent > 8 ? indent : indent + 2;
  return wanted + 24 <= width ? wanted : std::min(indent + 2, width / 4);
}

void wrap_line(std::string_view line, size_t width, std::string& text) {
  const size_t hanging = hanging_indent(line, width);
  for (size_t room = width, fits = 0; (fits = bytes_within(line, room)) < line.size();) {
    const size_t space = line.rfind(' ', fits);
    const size_t word = std::min(line.find(' ', space + 1), line.size()) - (space + 1);
    const bool between_words = space != kNone && space > indentation_of(line) && word <= width;
    const std::string_view part = line.substr(0, between_words ? space : fits);
    text += part.substr(0, part.find_last_not_of(' ') + 1);
    line.remove_prefix(part.size());
    line.remove_prefix(indentation_of(line));
    if (line.empty()) return;
    // A name that people copy is kept whole, even if that takes the indentation's room.
    const size_t next_word = std::min(line.find(' '), line.size());
    room = next_word <= width ? std::max(next_word, width - hanging) : width - hanging;
    text += '\n' + std::string(width - room, ' ');
  }
  text += line;
}

std::string_view colour_of(std::string_view heading) {
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, heading) > 0;
  };
  if (is({"FAIL", "LEAK", "GROWING", "LEFT BEHIND", "CAUGHT", "ALSO", "OUT OF MEMORY",
          "OVER BUDGET"}))
    return "1;31";
  if (is({"INCONCLUSIVE", "UNDECIDED", "FREED LATE", "WARNING", "GAP", "FAILED"})) return "1;33";
  if (is({"ONE-TIME", "BOUNDED CACHE", "ROLLING"})) return "1;36";
  return is({"PASS"}) ? "1;32" : "";
}

// No name from a trace starts a line, so none is taken for a heading.
std::string coloured(std::string_view text) {
  std::string result;
  for (const std::string_view line : lines_of(text)) {
    const std::string_view heading = line.substr(0, line.find("  ")), colour = colour_of(heading);
    if (!colour.empty()) result.append("\033[").append(colour).append("m");
    result.append(heading).append(colour.empty() ? "" : "\033[0m");
    result.append(line.substr(heading.size())) += '\n';
  }
  result.pop_back();
  return result;
}

std::string_view variable(const char* name) { return getenv(name) ? getenv(name) : ""; }

}  // namespace

std::string wrapped(std::string_view text, size_t width) {
  const std::vector<std::string_view> lines = lines_of(text);
  std::string result;
  for (size_t number = 0; number < lines.size(); ++number) {
    std::string line(lines[number]);
    if (bytes_within(line, width) < line.size() && number + 1 < lines.size() &&
        continues(line, lines[number + 1])) {
      line.append(" ").append(lines[++number].substr(indentation_of(line)));
    }
    wrap_line(line, width, result);
    result += '\n';
  }
  result.pop_back();
  return result;
}

std::string shortened(std::string line, size_t width) {
  constexpr size_t kShortest = 28;
  while (bytes_within(line, width) < line.size()) {
    size_t start = 0, length = 0;
    for (size_t word = 0, end = 0; word < line.size(); word = end + 1) {
      end = std::min(line.find(' ', word), line.size());
      if (end - word > length) std::tie(start, length) = std::pair(word, end - word);
    }
    if (length <= kShortest + 4) return line.substr(0, bytes_within(line, width - 3)) + "...";
    size_t cut = std::max<size_t>(4, std::min(length / 3, length - kShortest));
    while ((line[start + cut] & 0xc0) == 0x80) ++cut;  // within a character
    line.replace(start, cut, "...");
  }
  return line;
}

std::string fitted_to(FILE* stream, std::string_view text) {
  if (isatty(fileno(stream)) == 0) return std::string(text);
  winsize size{};
  ioctl(fileno(stream), TIOCGWINSZ, &size);
  const int asked = atoi(std::string(variable("COLUMNS")).c_str());
  const size_t width = size.ws_col > 0 ? size.ws_col : asked > 0 ? asked : 80;
  const std::string fitted =
      wrapped(text, std::max<size_t>(asked > 0 ? std::min<size_t>(asked, width) : width, 20));
  return variable("NO_COLOR").empty() && variable("TERM") != "dumb" ? coloured(fitted) : fitted;
}

}  // namespace vramtrace
