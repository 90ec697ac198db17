#include "analyzer/launch/group_signals.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <iterator>

namespace vramtrace {
namespace {

// Or `pkill vramtrace` would look like a signal to the group, and never reach the command.
void drop_our_name() {
  prctl(PR_SET_NAME, "group-witness");
  std::ifstream words("/proc/self/cmdline");
  std::fill_n(program_invocation_name, std::distance(std::istreambuf_iterator(words), {}), '\0');
}

[[noreturn]] void answer_until_closed(int line) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != line) close(stream);
  }
  pid_t command = 0;
  recv(line, &command, sizeof command, 0);
  for (int signal = 0; recv(line, &signal, sizeof signal, 0) > 0;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    const timespec no_time{};
    const bool seen = sigtimedwait(&wanted, nullptr, &no_time) == signal;
    send(line, &seen, sizeof seen, MSG_NOSIGNAL);
  }
  if (command > 0) kill(command, SIGKILL);  // the launcher has died, or it would have killed us
  _exit(0);
}

}  // namespace

GroupSignalMonitor::GroupSignalMonitor() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  pid_ = fork();
  close(ends[pid_ == 0 ? 0 : 1]);
  line_ = ends[0];
  if (pid_ != 0) return;
  drop_our_name();
  answer_until_closed(ends[1]);
}

GroupSignalMonitor::~GroupSignalMonitor() {
  const bool is_there = pid_ > 0 && waitpid(pid_, nullptr, WNOHANG) == 0;
  if (is_there && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  if (line_ >= 0) close(line_);
}

void GroupSignalMonitor::guard(pid_t command) const {
  send(line_, &command, sizeof command, MSG_NOSIGNAL);
}

// The kernel signals a group's newest member first, so the witness has had it before we do.
bool GroupSignalMonitor::saw(int signal) const {
  if (pid_ > 0) kill(pid_, SIGCONT);  // it may have been stopped with the group
  bool seen = false;
  return send(line_, &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
         recv(line_, &seen, sizeof seen, 0) > 0 && seen;
}

}  // namespace vramtrace
