// What keeps a small hostile file from costing much time or memory. docs/reference/formats.md lists
// them.
#pragma once

#include <cstddef>

namespace vramtrace::limits {

inline constexpr size_t kOpenRuns = 2048;        // at once, in a process
inline constexpr int kJudgedDepth = 32;          // of runs within runs
inline constexpr int kFrames = 1024;             // in a stack, or inlined at one address
inline constexpr int kCallers = 64;              // threads that handed work on to one another
inline constexpr size_t kRepetitions = 1 << 16;  // in a row; beyond it, neighbours are joined
inline constexpr size_t kGenerations = 256;
inline constexpr size_t kDevices = 256;          // of a process
inline constexpr size_t kScanned = 200'000'000;  // see ScanBudget
inline constexpr size_t kScannedPerRecord = 200;

}  // namespace vramtrace::limits
