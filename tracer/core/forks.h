// Keeps a fork, on any thread and at any moment, harmless to both sides.
#pragma once

#include <link.h>

#include <atomic>

namespace vramtrace {

// The kernel clears this page in a child. So a fork is noticed even where our handler has not run:
// after _Fork or a bare system call, and inside an earlier library's handler.
struct alignas(4096) ForkMark {
  std::atomic<bool> is_set = false;
};
inline constinit ForkMark fork_mark;

// Starts a new `fork_generation`, if this is a child that has not yet done so.
void begin_image();

inline void notice_fork() {
  if (!fork_mark.is_set.load(std::memory_order_relaxed)) begin_image();
}

// Starts a new `fork_generation` with no fork, so that an attachment gets a trace of its own.
void begin_afresh();

// Whether this image may have begun with blocks that its trace lacks. One that an attachment began
// may, and so may any that was forked after a call of `note_blocks_to_inherit`.
bool may_have_inherited_blocks();
void note_blocks_to_inherit();

void watch_forks();

// No thread forks while one of these exists: a child would inherit a lock that is held for ever.
struct ForksHeldOff {
  ForksHeldOff();
  ~ForksHeldOff();
  ForksHeldOff(const ForksHeldOff&) = delete;
};

// dl_iterate_phdr, with forks held off.
int visit_libraries(int (*visit)(dl_phdr_info*, size_t, void*), void* data);

// When this image was loaded or forked, on CLOCK_MONOTONIC.
uint64_t process_start_ns();

}  // namespace vramtrace
