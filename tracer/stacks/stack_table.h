// Gives each distinct stack an id, and writes it to the trace when it is new.
#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "tracer/stacks/frame_rule.h"
#include "tracer/stacks/recent_ids.h"

namespace vramtrace {

enum class Language : uint8_t { kNative, kPython };

// Frames are return addresses or the ids of Python frames, innermost first.
struct RawStack {
  uint32_t caller = 0;
  uint16_t depth = 0;
  Language language;
  bool truncated = false;
  uint64_t frames[kMostFrames];

  explicit RawStack(Language language, uint32_t caller) : caller(caller), language(language) {}

  [[nodiscard]] std::span<const uint64_t> used() const { return {frames, depth}; }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(this), reinterpret_cast<const char*>(frames + depth)};
  }
};

class StackTable {
 public:
  uint32_t intern(const RawStack& stack);
  std::set<uint32_t> passing_through(CodeRange code);

  // After this the same addresses make a new stack.
  void forget();

 private:
  uint32_t& id_of(const RawStack& stack);

  std::mutex mutex_;
  RecentIds<std::string, 8 << 20> native_ids_;
  RecentIds<uint64_t, 4 << 20> python_ids_;  // by hash, as each test brings new ones
  uint32_t last_id_ = 0;
};

}  // namespace vramtrace
