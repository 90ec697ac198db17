// What an imported file says of PyTorch's pool on each device, whichever format it came in.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "analyzer/trace/notices.h"

namespace vramtrace::imports {

inline constexpr uint32_t kMostDevices = 1024;
inline constexpr uint64_t kMostBytes = uint64_t{1} << 56;
inline constexpr uint64_t kLatestMicrosecond = UINT64_MAX / 4000;
inline constexpr size_t kMostFrames = 256;
inline constexpr std::string_view kStepPrefix = "ProfilerStep#";

// Gives equal things one id, counting from 1.
template <class T>
class Interned {
 public:
  uint32_t id_of(T thing) {
    return ids_.try_emplace(std::move(thing), ids_.size() + 1).first->second;
  }
  [[nodiscard]] const std::map<T, uint32_t>& all() const { return ids_; }

 private:
  std::map<T, uint32_t> ids_;
};

struct NamedFrame {
  explicit NamedFrame(std::string_view function, std::string_view file = "", uint32_t line = 0)
      : function(function.substr(0, kLongest)), file(file.substr(0, kLongest)), line(line) {}

  auto operator<=>(const NamedFrame&) const = default;

  static constexpr size_t kLongest = 1024;
  std::string function;
  std::string file;  // only Python code has one
  uint32_t line;
};

struct Change {
  enum class Kind { kAllocation, kFree, kOnlyReserve };

  Kind kind;
  uint64_t time = 0;  // in nanoseconds
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint64_t reserved_bytes = 0;  // the size of the whole pool afterwards
  uint32_t stack = 0;
};

struct PoolHistory {
  std::string device_name;
  uint64_t device_bytes = 0;

  // When the recording began. The file may know some of the bytes in use only as a sum.
  std::vector<Change> preexisting;
  uint64_t unlisted_bytes = 0;
  uint64_t reserved_bytes = 0;

  std::vector<Change> changes;  // by time

  // When it ended.
  uint64_t final_bytes = 0;
  uint64_t final_reserved_bytes = 0;
  std::optional<uint64_t> final_blocks;
  std::optional<uint64_t> final_segments;

  // Adds to `preexisting` each block that was freed before anything was allocated at its address.
  void find_preexisting_among_frees() {
    std::unordered_set<uint64_t> seen;
    for (const Change& change : changes) {
      if (change.kind == Change::Kind::kOnlyReserve || !seen.insert(change.address).second)
        continue;
      if (change.kind == Change::Kind::kFree) {
        preexisting.push_back(
            {.kind = Change::Kind::kAllocation, .address = change.address, .bytes = change.bytes});
      }
    }
  }
};

struct Step {
  std::string name;
  uint64_t begin;
  uint64_t end;
};

struct History {
  std::string source;
  std::string host;
  uint32_t pid = 0;
  std::optional<uint32_t> rank;
  std::map<uint32_t, PoolHistory> pools;  // by device
  std::vector<Step> steps;
  Interned<NamedFrame> frames;
  Interned<std::vector<uint32_t>> stacks;  // innermost first
  Notices notices;

  [[nodiscard]] bool has_allocations() const {
    return std::ranges::any_of(pools, [](const auto& entry) {
      return std::ranges::count(entry.second.changes, Change::Kind::kAllocation, &Change::kind) > 0;
    });
  }
};

}  // namespace vramtrace::imports
