#include "analyzer/launch/attach/stopped_thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

namespace vramtrace {
namespace {

// The kernel's own errors for a system call that it will start again (linux/errno.h).
constexpr int64_t kRestart = -512;
constexpr int64_t kRestartAlways = -513;
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kRestartWithTimeLeft = -516;

constexpr uint64_t kSystemCallInstructionSize = 2;

int64_t system_call_result(const user_regs_struct& registers) {
  return static_cast<int64_t>(registers.orig_rax) >= 0 ? static_cast<int64_t>(registers.rax) : 0;
}

}  // namespace

StoppedThread::StoppedThread(pid_t thread, std::chrono::steady_clock::time_point deadline)
    : id_(thread) {
  if (ptrace(PTRACE_SEIZE, id_, nullptr, nullptr) != 0) {
    if (errno == ESRCH) return;
    throw std::system_error(errno, std::generic_category());
  }
  ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr);

  // A stop that is not collected keeps its signal, should we die before passing that on.
  constexpr int kLook = WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL;
  siginfo_t event{};
  while (waitid(P_PID, id_, &event, kLook) == 0 && event.si_pid == 0) {
    if (std::chrono::steady_clock::now() > deadline) return;
    std::this_thread::sleep_for(std::chrono::microseconds(10));
  }
  if (event.si_code != CLD_TRAPPED) {
    waitpid(id_, nullptr, WNOHANG | __WALL);
  } else if (event.si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8)) {
    read_registers();
  } else if (event.si_status < NSIG) {
    signal_to_pass_on_ = event.si_status;
  }
}

StoppedThread::~StoppedThread() { ptrace(PTRACE_DETACH, id_, nullptr, long{signal_to_pass_on_}); }

void StoppedThread::read_registers() {
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, id_, nullptr, &registers) != 0) return;
  // Calls such as epoll_wait fail at any stop. A close that failed so has still closed.
  if (system_call_result(registers) == -EINTR && registers.orig_rax != SYS_close) {
    registers.rax = kRestartUnlessHandled;
    if (!set_registers(registers)) return;
  }
  registers_ = registers;
}

bool StoppedThread::is_asleep() const {
  const int64_t result = system_call_result(*registers_);
  return result == kRestart || result == kRestartAlways || result == kRestartUnlessHandled ||
         result == kRestartWithTimeLeft;
}

user_regs_struct StoppedThread::registers_to_resume() const {
  user_regs_struct registers = *registers_;
  if (is_asleep()) {
    const bool has_deadline = system_call_result(registers) == kRestartWithTimeLeft;
    registers.rax = has_deadline ? SYS_restart_syscall : registers.orig_rax;
    registers.rip -= kSystemCallInstructionSize;
  }
  registers.orig_rax = -1;
  return registers;
}

bool StoppedThread::write(uint64_t address, std::string_view bytes) const {
  for (size_t done = 0; done < bytes.size(); done += sizeof(long)) {
    long word = 0;
    memcpy(&word, &bytes[done], sizeof word);
    if (ptrace(PTRACE_POKEDATA, id_, address + done, word) != 0) return false;
  }
  return true;
}

bool StoppedThread::set_registers(const user_regs_struct& registers) const {
  return ptrace(PTRACE_SETREGS, id_, nullptr, &registers) == 0;
}

}  // namespace vramtrace
