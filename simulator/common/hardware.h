// The simulated machine as the environment describes it. The driver and NVML must agree on it.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace sim {

inline constexpr int kMaxDevices = 64;
inline constexpr char kDeviceName[] = "vramtrace simulated GPU";

struct Hardware {
  int boards;
  size_t bytes_per_board;
  bool is_contrary;  // it takes the other side where NVIDIA documents nothing
};

// Empty, after a message on stderr, if a setting is malformed.
std::optional<Hardware> read_hardware();

// The board behind each CUDA device ordinal, by CUDA_VISIBLE_DEVICES.
std::vector<int> visible_boards(const Hardware& hardware);

std::array<unsigned char, 16> board_uuid(int board);
std::string board_uuid_text(int board);

inline int board_pci_bus(int board) { return board + 1; }
std::string board_pci_bus_id(int board);
// The board that "[domain:]bus:device[.function]" names, or -1.
int board_at_pci_bus_id(const char* id);

}  // namespace sim
