#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace vramtrace {

// The gravest first.
enum class Verdict {
  kLeak,
  kGrowing,
  kLeftBehind,
  kUndecided,
  kFreedLate,
  kBoundedCache,
  kOneTime,
  kRolling,
};

inline constexpr std::array<std::string_view, 8> kVerdictNames = {
    "leak",       "growing",       "left-behind", "undecided",
    "freed-late", "bounded-cache", "one-time",    "rolling"};

inline std::string_view name_of(Verdict verdict) {
  return kVerdictNames[static_cast<size_t>(verdict)];
}

inline std::optional<Verdict> verdict_named(std::string_view name) {
  for (size_t index = 0; index < kVerdictNames.size(); ++index) {
    if (kVerdictNames[index] == name) return static_cast<Verdict>(index);
  }
  return std::nullopt;
}

}  // namespace vramtrace
