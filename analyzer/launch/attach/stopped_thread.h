// One thread of another process, held by ptrace for a moment.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace vramtrace {

// The kernel lets the thread go if we die, with no signal lost and its registers as last set.
class StoppedThread {
 public:
  // Throws std::system_error if ptrace is refused.
  StoppedThread(pid_t thread, std::chrono::steady_clock::time_point deadline);
  ~StoppedThread();
  StoppedThread(const StoppedThread&) = delete;

  // False if it has ended, or met a signal of the program's first. The rest need it to be true.
  [[nodiscard]] bool is_ours() const { return registers_.has_value(); }
  [[nodiscard]] pid_t id() const { return id_; }
  // It was waiting in a system call, which will go on.
  [[nodiscard]] bool is_asleep() const;
  // With these it goes on as if it had never stopped, and needs no help from the kernel.
  [[nodiscard]] user_regs_struct registers_to_resume() const;

  // Code can be written too. The bytes are whole words.
  [[nodiscard]] bool write(uint64_t address, std::string_view bytes) const;
  [[nodiscard]] bool set_registers(const user_regs_struct& registers) const;

 private:
  void read_registers();

  pid_t id_;
  int signal_to_pass_on_ = 0;
  std::optional<user_regs_struct> registers_;
};

}  // namespace vramtrace
