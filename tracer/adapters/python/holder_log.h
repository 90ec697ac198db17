// What a search has found so far, in memory that its snapshot shares with the program.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tracer/core/names.h"

namespace vramtrace::python {

// A search goes in rounds, each of which looks further and replaces those before it once it ends.
// The snapshot can be killed at any instruction.
class HolderLog {
 public:
  struct Entry {
    Space space;
    uint64_t address;
    std::string_view path, family, how, retainer;  // see Holder in trace.proto

    auto operator<=>(const Entry&) const = default;
  };
  // Complete means that Python cannot reach the tensors that got no entry.
  enum class Ending { kNone, kPartial, kComplete };

  // Null if there is no room.
  static HolderLog* map();
  void unmap();

  void add(const Entry& entry);
  void end_round();
  void end(bool complete);

  // In the order of finding, each once.
  [[nodiscard]] std::vector<Entry> entries() const;
  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  struct Heading {
    Space space;
    uint64_t address;
    uint16_t sizes[4];
  };

  std::atomic<Ending> ending_;
  std::atomic<size_t> used_;
  std::atomic<size_t> kept_from_;
  size_t round_start_;
  bool is_full_;
  char bytes_[64 << 20];
};

// Only in the snapshot: where the lent functions write.
inline constinit HolderLog* holder_log = nullptr;

}  // namespace vramtrace::python
