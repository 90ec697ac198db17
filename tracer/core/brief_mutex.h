// For the lock that every event takes. std::mutex unlocks with an atomic exchange, which waits for
// the event's stores to reach the cache. Here waiters poll instead, so a plain store will do.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

namespace vramtrace {

class BriefMutex {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  // It sleeps, as the holder may be growing the file, or have a lower priority.
  [[gnu::cold]] void wait() const {
    constexpr int kSpins = 64;
    constexpr timespec kNap{0, 20'000};
    for (int spins = 0; is_held_.load(std::memory_order_relaxed); ++spins) {
      spins < kSpins ? __builtin_ia32_pause() : (void)syscall(SYS_nanosleep, &kNap, nullptr);
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace vramtrace
