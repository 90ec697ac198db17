// The runs that have begun and not ended, and which of them each thread is working on.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

namespace vramtrace {

struct OpenRuns {
  struct Run {
    uint32_t id;
    uint32_t thread;
    uint32_t parent = 0;
    // Tasks and greenlets take turns on a thread. A run with a Python frame is under way only while
    // that is on the stack.
    const void* frame = nullptr;
    bool is_cell = false;
  };

  // Each gives an id, or 0.
  [[nodiscard]] uint32_t latest_on(uint32_t thread) const {
    return latest([&](const Run& run) { return run.thread == thread; });
  }
  [[nodiscard]] uint32_t under_way_on(uint32_t thread, std::span<const void* const> stack) const {
    return latest([&](const Run& run) {
      return run.thread == thread && (!run.frame || std::ranges::count(stack, run.frame) > 0);
    });
  }

  [[nodiscard]] bool is_within(uint32_t inner, uint32_t outer) const {
    while (inner > outer) {
      const auto run = std::ranges::find(runs, inner, &Run::id);
      inner = run == runs.end() ? 0 : run->parent;
    }
    return inner == outer;
  }

  void make_latest(uint32_t id) {
    const auto run = std::ranges::find(runs, id, &Run::id);
    std::rotate(run, run + 1, runs.end());
  }

  std::mutex mutex;
  std::vector<Run> runs;                        // in the order that they began or were resumed
  std::atomic<bool> any_was_asked_for = false;  // needs no lock

 private:
  template <class Condition>
  [[nodiscard]] uint32_t latest(Condition condition) const {
    const auto run = std::find_if(runs.rbegin(), runs.rend(), condition);
    return run == runs.rend() ? 0 : run->id;
  }
};

}  // namespace vramtrace
