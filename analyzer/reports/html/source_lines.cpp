#include "analyzer/reports/html/source_lines.h"

#include <sys/stat.h>

#include <fstream>
#include <set>

#include "analyzer/reports/html/source_secrets.h"

namespace vramtrace {

bool is_code(const std::filesystem::path& file) {
  static const std::set<std::string> endings = {".c",   ".cc", ".cpp", ".cu",  ".cuh", ".cxx",
                                                ".f90", ".h",  ".hh",  ".hpp", ".hxx", ".inl",
                                                ".jl",  ".py", ".pyx", ".rs"};
  return endings.contains(file.extension()) && is_stored_file(file);
}

std::optional<SourceLines> source_around(const Frame& frame, const ProcessImage& image) {
  constexpr uint32_t kWidest = 200;
  const uint32_t before = image.keeps_secrets ? 3 : 0, after = image.keeps_secrets ? 2 : 0;
  constexpr off_t kLargest = 16 << 20;
  std::error_code missing;
  const auto path = canonical(std::filesystem::path(image.directory) / frame.file, missing);
  struct stat status{};
  if (frame.line == 0 || !is_code(path) || stat(path.c_str(), &status) != 0 ||
      status.st_size > kLargest) {
    return std::nullopt;
  }
  SourceLines source{std::max(frame.line, before + 1) - before,
                     {},
                     std::cmp_greater(status.st_mtime, image.unix_start_time / 1'000'000'000)};
  std::ifstream file(path);
  uint64_t number = 0;
  for (std::string line; number < uint64_t{frame.line} + after && std::getline(file, line);) {
    if (++number < source.first) continue;
    if (!image.keeps_secrets) line = mask_source_line(line);
    std::string& shown = source.lines.emplace_back();
    for (const char letter : line.substr(0, kWidest)) {
      if (letter != '\r') shown += letter == '\t' ? "    " : std::string(1, letter);
    }
  }
  return number < frame.line ? std::nullopt : std::optional(source);
}

}  // namespace vramtrace
