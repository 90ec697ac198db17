#include "common/hardware.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace sim {
namespace {

std::optional<size_t> parse_number(std::string_view text) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::optional<size_t> read_setting(const char* name, size_t fallback, size_t least, size_t most) {
  const char* text = std::getenv(name);
  if (!text || !*text) return fallback;
  const auto number = parse_number(text);
  if (number && *number >= least && *number <= most) return number;
  std::fprintf(stderr, "vramtrace simulator: %s is '%s', not a whole number from %zu to %zu\n",
               name, text, least, most);
  return std::nullopt;
}

// An entry of CUDA_VISIBLE_DEVICES is an index, or the start of exactly one UUID.
std::optional<int> board_named(std::string_view entry, int boards) {
  std::vector<int> matches;
  for (int board = 0; board < boards; ++board) {
    if (entry.starts_with("GPU-") ? board_uuid_text(board).starts_with(entry)
                                  : parse_number(entry) == static_cast<size_t>(board)) {
      matches.push_back(board);
    }
  }
  return matches.size() == 1 ? std::optional(matches[0]) : std::nullopt;
}

}  // namespace

std::optional<Hardware> read_hardware() {
  const auto boards = read_setting("VRAMTRACE_SIM_DEVICES", 1, 0, kMaxDevices);
  const auto bytes = read_setting("VRAMTRACE_SIM_MEMORY", size_t{16} << 30, 1, size_t{1} << 42);
  const auto contrary = read_setting("VRAMTRACE_SIM_CONTRARY", 0, 0, 1);
  if (!boards || !bytes || !contrary) return std::nullopt;
  return Hardware{static_cast<int>(*boards), *bytes, *contrary == 1};
}

std::vector<int> visible_boards(const Hardware& hardware) {
  std::vector<int> visible;
  const char* setting = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!setting) {
    for (int board = 0; board < hardware.boards; ++board) visible.push_back(board);
    return visible;
  }
  // CUDA keeps the entries before the first invalid one.
  for (std::string_view rest = setting; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const auto board = board_named(entry, hardware.boards);
    if (!board || std::count(visible.begin(), visible.end(), *board) != 0) break;
    visible.push_back(*board);
  }
  return visible;
}

std::array<unsigned char, 16> board_uuid(int board) {
  std::array<unsigned char, 16> uuid{};
  uuid[0] = static_cast<unsigned char>(board);
  std::memcpy(&uuid[1], "vramtrace-simul", uuid.size() - 1);
  return uuid;
}

std::string board_uuid_text(int board) {
  std::string text = "GPU";
  const auto uuid = board_uuid(board);
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += "0123456789abcdef"[uuid[i] / 16];
    text += "0123456789abcdef"[uuid[i] % 16];
  }
  return text;
}

std::string board_pci_bus_id(int board) {
  char text[32];
  std::snprintf(text, sizeof text, "0000:%02X:00.0", board_pci_bus(board));
  return text;
}

int board_at_pci_bus_id(const char* id) {
  unsigned domain = 0, bus = 0, device = 0;
  if (std::sscanf(id, "%x:%x:%x", &domain, &bus, &device) != 3) {
    domain = 0;
    if (std::sscanf(id, "%x:%x", &bus, &device) != 2) return -1;
  }
  return domain == 0 && device == 0 && bus <= kMaxDevices ? static_cast<int>(bus) - 1 : -1;
}

}  // namespace sim
