// Tells a signal that was sent to our whole process group from one that was sent to us alone.
// Nothing in the signal says which, so a second process in the group keeps those that it gets.
#pragma once

#include <sys/types.h>

namespace vramtrace {

class GroupSignalMonitor {
 public:
  // It sees the signals that are blocked now.
  GroupSignalMonitor();
  ~GroupSignalMonitor();
  GroupSignalMonitor(const GroupSignalMonitor&) = delete;

  // Call this first. It kills the command if we die: the kernel forgets to, once that changes user.
  void guard(pid_t command) const;

  // Whether it has had this signal since it was last asked. False if it cannot say.
  [[nodiscard]] bool saw(int signal) const;

 private:
  pid_t pid_ = -1;
  int line_ = -1;
};

}  // namespace vramtrace
