#include "tracer/core/snapshot.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstddef>
#include <utility>

#include "tracer/core/guard.h"
#include "tracer/core/headroom.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

constexpr uint64_t kLeastHeadroom = 128 << 20;
constexpr uint64_t kMostTaken = 1 << 30;

// Or a pipe that the program closes would stay open, and a lock on a file held.
void close_descriptors() {
  constexpr long kCloseRange = 436;  // from Linux 5.9 on
  if (syscall(kCloseRange, 0, ~0U, 0) == 0) return;
  for (int number = 0; number < 1 << 16; ++number) syscall(SYS_close, number);
}

// The program's code can still run in the copy, as an audit hook does. It must reach nothing.
void forbid_side_effects() {
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define ALLOW(name) UNLESS(SYS_##name, 1), RETURN(SECCOMP_RET_ALLOW)
  // clang-format off
  static constinit sock_filter rules[] = {
      LOAD(nr),
      ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise), ALLOW(brk),
      ALLOW(read), ALLOW(lseek), ALLOW(close), ALLOW(fcntl), ALLOW(getdents64), ALLOW(getcwd),
      ALLOW(stat), ALLOW(fstat), ALLOW(newfstatat), ALLOW(clock_gettime), ALLOW(getpid),
      ALLOW(gettid), ALLOW(exit_group), ALLOW(process_vm_readv),
      ALLOW(sigaltstack),  // ASan asks at each throw
      UNLESS(SYS_openat, 4),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EROFS),
        RETURN(SECCOMP_RET_ALLOW),
      UNLESS(SYS_futex, 5),
        LOAD(args[1]),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, static_cast<uint32_t>(FUTEX_CMD_MASK)),
        UNLESS(FUTEX_WAKE, 1),
        RETURN(SECCOMP_RET_ERRNO | 0),
        RETURN(SECCOMP_RET_TRAP),
      RETURN(SECCOMP_RET_ERRNO | EPERM)};
  // clang-format on
#undef LOAD
#undef RETURN
#undef UNLESS
#undef ALLOW
  const sock_fprog filter{std::size(rules), rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

// Nothing here may call malloc, whose lock another thread may have held.
[[noreturn]] void be_the_copy(pid_t parent, void (*work)()) {
  dormant = true;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  close_descriptors();
  const long score = syscall(SYS_openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);
  syscall(SYS_write, score, "1000", 4);  // the first to be killed for want of memory
  syscall(SYS_close, score);
  prctl(PR_SET_DUMPABLE, 0);
  if (getppid() == parent) {
    forbid_side_effects();
    work();
  }
  for (;;) syscall(SYS_exit_group, 0);
}

}  // namespace

Snapshot::State Snapshot::start(void (*work)()) {
  first_headroom_ = memory_headroom();
  if (first_headroom_ < kLeastHeadroom) return State::kShortOfMemory;
  const pid_t parent = getpid();
  const SignalsBlocked in_the_copy;
  const long pid = syscall(SYS_clone, 0 /* no exit signal */, nullptr, nullptr, nullptr, 0);
  if (pid == 0) be_the_copy(parent, work);
  if (pid < 0) return errno == ENOMEM ? State::kShortOfMemory : State::kEnded;
  pid_ = static_cast<pid_t>(pid);
  return State::kRunning;
}

Snapshot::State Snapshot::check() {
  if (pid_ == 0 || syscall(SYS_wait4, pid_, nullptr, __WCLONE | WNOHANG, nullptr) != 0) {
    pid_ = 0;
    return State::kEnded;
  }
  if (bytes_taken() < kMostTaken && memory_headroom() > first_headroom_ / 2) return State::kRunning;
  stop();
  return State::kShortOfMemory;
}

void Snapshot::stop() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0 || syscall(SYS_wait4, pid, nullptr, __WCLONE | WNOHANG, nullptr) != 0) return;
  kill(pid, SIGKILL);
  TEMP_FAILURE_RETRY(syscall(SYS_wait4, pid, nullptr, __WCLONE, nullptr));
}

// A page that is new or copied is one minor fault.
uint64_t Snapshot::bytes_taken() const {
  constexpr int kMinorFaults = 10;
  return process_statistic(pid_, kMinorFaults) * kPageSize;
}

}  // namespace vramtrace
