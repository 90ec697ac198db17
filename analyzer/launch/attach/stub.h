// The machine code that a borrowed thread runs, and the request that it finds on its stack.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace {

// It starts a thread, puts every register back and returns to where it was borrowed. It does that
// by itself, so nothing depends on us once it has begun. The new thread opens `library` and calls
// `entry` there with the arguments, one after another, each ended by a null. If that cannot be
// done, it makes `answer` a symbolic link to the reason.
class Stub {
 public:
  struct Task {
    std::string library;
    std::string entry;
    std::vector<std::string> arguments;
    std::string answer;
  };

  Stub(const Task& task, const std::function<uint64_t(std::string_view)>& address_of);

  static std::string_view code();

  struct Start {
    std::string stack;  // belongs at the stack pointer of `registers`
    user_regs_struct registers;
  };
  // For a thread that is to go on with `resumed`, in a process that has the code at `address`.
  [[nodiscard]] Start start_at(uint64_t address, const user_regs_struct& resumed) const;

 private:
  std::string request_;
};

}  // namespace vramtrace
