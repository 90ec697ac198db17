// Chooses the threads that can be stopped without their noticing.
#pragma once

#include <chrono>
#include <map>
#include <vector>

#include "analyzer/launch/target.h"

namespace vramtrace {

class ThreadChoice {
 public:
  explicit ThreadChoice(const Target& target) : target_(target) {}

  // The best first. It learns from each look, so call it often.
  std::vector<int> candidates();
  bool is_still_safe(int thread);

 private:
  using Clock = std::chrono::steady_clock;
  enum class Disturbance { kNone, kSlight, kNoticeable, kHarmful, kOutOfReach };

  [[nodiscard]] Disturbance disturbance_of(int thread) const;
  Disturbance look_at(int thread);

  const Target& target_;
  Clock::time_point start_ = Clock::now();
  std::map<int, Clock::time_point> last_harmful_;
};

}  // namespace vramtrace
