// A copy of the process, in which risky work can crash or hang at no cost to the program.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace vramtrace {

// The copy has only the calling thread. No fork handler runs for it, and the program gets no
// SIGCHLD and cannot wait for it. It takes no signal, has none of the program's descriptors and can
// only read files, so it answers through memory that was mapped as shared.
class Snapshot {
 public:
  enum class State { kRunning, kEnded, kShortOfMemory };

  // The copy calls `work` and exits. It is killed if it waits for a lock, as no thread is there to
  // release one, or if the calling thread ends.
  State start(void (*work)());

  // Call it often: it keeps the copy from taking memory that the program may need.
  State check();
  void stop();

 private:
  [[nodiscard]] uint64_t bytes_taken() const;

  pid_t pid_ = 0;
  uint64_t first_headroom_ = 0;
};

}  // namespace vramtrace
