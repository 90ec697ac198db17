// State that belongs to one process image.
#pragma once

#include <atomic>
#include <cstdint>

namespace vramtrace {

// Goes up by one in the child of each fork, and at each attachment.
inline constinit std::atomic<uint32_t> fork_generation = 0;

// The process's one T, made on first use. It is never destroyed, since other threads allocate
// during exit. A forked child abandons its parent's, whose locks may be held, and makes its own.
template <class T>
[[gnu::always_inline]] inline T& per_process() {
  struct Instance {
    uint32_t generation = fork_generation;
    T value;
  };
  static constinit std::atomic<Instance*> current = nullptr;

  Instance* instance = current.load(std::memory_order_acquire);  // pairs with the exchange below
  if (instance && instance->generation == fork_generation) return instance->value;
  const auto replace = [](Instance* old) __attribute__((noinline, cold)) {
    auto* fresh = new Instance;
    if (current.compare_exchange_strong(old, fresh)) return fresh;
    delete fresh;
    return old;
  };
  return replace(instance)->value;
}

}  // namespace vramtrace
