#include "analyzer/util/quantities.h"

#include <array>
#include <bit>

#include <charconv>
#include <cmath>
#include <cstring>
#include <map>

#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

// 0 for an unknown unit.
double bytes_per(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos) return 0;
  const double base = rest == "b" ? 1000 : rest.empty() || rest == "i" || rest == "ib" ? 1024 : 0;
  return std::pow(base, power + 1);
}

// 0 for an unknown unit.
double nanoseconds_per(std::string_view unit) {
  static const std::map<std::string_view, double> units = {
      {"us", 1e3},      {"ms", 1e6},       {"s", 1e9},    {"sec", 1e9},     {"secs", 1e9},
      {"second", 1e9},  {"seconds", 1e9},  {"m", 60e9},   {"min", 60e9},    {"mins", 60e9},
      {"minute", 60e9}, {"minutes", 60e9}, {"h", 3600e9}, {"hour", 3600e9}, {"hours", 3600e9}};
  return units.contains(unit) ? units.at(unit) : 0;
}

}  // namespace

uint64_t parse_duration(const std::string& text, std::string_view option) {
  double total = 0;
  bool valid = true;
  const char* place = text.c_str() + strspn(text.c_str(), " ");
  for (const char* end = text.c_str() + text.size(); valid && place != end;) {
    double number = 0;
    const auto [after, error] = std::from_chars(place, end, number, std::chars_format::fixed);
    std::string unit;
    for (place = after; *place == ' ' || isalpha(static_cast<unsigned char>(*place)); ++place) {
      if (*place != ' ') unit += static_cast<char>(tolower(*place));
    }
    const double scale = nanoseconds_per(unit.empty() && total == 0 && place == end ? "s" : unit);
    valid = error == std::errc() && number >= 0 && scale > 0;
    total += number * scale;
  }
  const bool in_range = total >= 1 && total < 0x1p62;  // false for NaN
  if (!valid || !in_range) {
    throw UserError("{} takes a time such as 90s, 250ms or 1.5min, not '{}'", option, text);
  }
  return std::llround(total);
}

uint64_t parse_size(const std::string& text, std::string_view option) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string unit;
  for (const unsigned char letter : std::string_view(rest, end)) {
    if (letter != ' ') unit += static_cast<char>(tolower(letter));
  }
  const double bytes = number * bytes_per(unit);
  const bool in_range = bytes >= 1 && bytes < 0x1p63;  // false for NaN
  if (error != std::errc() || !in_range) {
    throw UserError("{} takes a size such as 512MiB or 2GB, not '{}'", option, text);
  }
  return std::llround(bytes);
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return count_text(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int unit = (63 - std::countl_zero(bytes)) / 10;
  return fmt::format("{:.4g} {}",
                     static_cast<double>(bytes) / static_cast<double>(1ULL << 10 * unit),
                     kUnits[unit - 1]);
}

std::string number_text(uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", number_text(number / 1000), number % 1000);
}

std::string count_text(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", number_text(count), noun, count == 1 ? "" : "s");
}

std::string seconds_text(uint64_t nanoseconds) {
  const double seconds = static_cast<double>(nanoseconds) / 1e9;
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3)
                          : fmt::format("{:.1f} s", seconds);
}

}  // namespace vramtrace
