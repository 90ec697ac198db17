// Shows how far long work has come, on a terminal only.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string_view>

namespace vramtrace {

class Progress {
 public:
  Progress(std::string_view work, uint64_t total) : work_(work), total_(total) {}
  Progress(const Progress&) = delete;
  ~Progress() {
    if (shown_) fputs("\r\033[K", stderr);
  }

  // Cheap enough to call for every event.
  void advance(uint64_t units = 1) {
    if ((done_ += units) >= next_look_) look_at_the_clock();
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[gnu::noinline]] void look_at_the_clock() {
    static const bool on_terminal = isatty(STDERR_FILENO) != 0;
    next_look_ = done_ + std::min<uint64_t>(total_ / 200, 1 << 16) + 1;
    if (!on_terminal || Clock::now() < next_showing_) return;
    next_showing_ = Clock::now() + std::chrono::milliseconds(100);
    fmt::print(stderr, "\rvramtrace: {} {}%\033[K", work_,
               std::min<uint64_t>(100, done_ * 100 / (total_ + 1)));
    shown_ = true;
  }

  std::string_view work_;
  uint64_t total_;
  uint64_t done_ = 0;
  uint64_t next_look_ = 0;
  Clock::time_point next_showing_ = Clock::now() + std::chrono::milliseconds(300);
  bool shown_ = false;
};

}  // namespace vramtrace
