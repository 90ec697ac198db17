#include "analyzer/launch/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

#include "analyzer/launch/group_signals.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

// 0 if it can be run.
int why_not_runnable(const std::string& path) {
  std::error_code error;
  if (access(path.c_str(), X_OK) != 0) return errno;
  return std::filesystem::is_directory(path, error) ? EISDIR : 0;
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    const int error = why_not_runnable(name);
    if (error != 0) throw UserError("cannot run {}: {}", name, strerror(error));
    return name;
  }
  const char* path = getenv("PATH");
  std::istringstream folders(path ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = (folder.empty() ? "." : folder) + "/" + name;
    if (why_not_runnable(candidate) == 0) return candidate;
  }
  throw UserError("cannot run {}: command not found", name);
}

constexpr timespec kMoment{0, 20'000'000};

// Orphans are reaped along the way.
std::optional<Ending> ending_of(pid_t child) {
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended != child) continue;
    return WIFSIGNALED(status) ? Ending{128 + WTERMSIG(status), WTERMSIG(status), child}
                               : Ending{WEXITSTATUS(status), 0, child};
  }
  return std::nullopt;
}

std::set<pid_t> own_children() {
  std::set<pid_t> children;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    std::string stat;  // "pid (name) state parent ...", where the name can hold anything
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    const size_t name_end = stat.rfind(") ");
    if (name_end != stat.npos && name_end + 4 < stat.size() &&
        atoi(&stat[name_end + 4]) == getpid()) {
      children.insert(atoi(stat.c_str()));
    }
  }
  return children;
}

// A command's orphans become our children, whatever their session, and theirs do once they are
// dead.
void end_orphans(const std::set<pid_t>& earlier_children) {
  for (bool found = true; std::exchange(found, false);) {
    for (const pid_t child : own_children()) {
      if (earlier_children.contains(child) || kill(child, SIGKILL) != 0) continue;
      found = waitpid(child, nullptr, 0) > 0 || found;
    }
  }
}

// In the child. Returns whether it worked.
bool leave_unattended(const Unattended& unattended) {
  const int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int output =
      open(unattended.output.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  return input >= 0 && output >= 0 && setpgid(0, 0) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
         dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0;
}

// While it exists, signals wait for us to ask for them, other than those of job control.
class HeldSignals {
 public:
  HeldSignals() {
    sigfillset(&held_);
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&held_, signal);
    sigprocmask(SIG_BLOCK, &held_, &inherited_mask_);
    inherited_child_action_ = signal(SIGCHLD, SIG_DFL);  // if it is ignored, no status is kept
  }
  HeldSignals(const HeldSignals&) = delete;

  ~HeldSignals() {
    // One that the command has had too, such as Ctrl-C, must not cost the user the report.
    const timespec no_time{};
    for (int number = 0; (number = sigtimedwait(&held_, nullptr, &no_time)) > 0;) survive(number);
    restore();
  }

  void restore() const {
    signal(SIGCHLD, inherited_child_action_);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  }

  [[nodiscard]] Ending wait_for(pid_t child, const GroupSignalMonitor& group,
                                const std::function<void()>& meanwhile) const {
    std::optional<Ending> ending;
    for (; !(ending = ending_of(child)); meanwhile()) {
      siginfo_t info{};
      const int number = sigtimedwait(&held_, &info, &kMoment);
      if (number <= 0 || number == SIGCHLD) continue;
      survive(number);
      const bool has_had_it = group.saw(number) && getpgid(child) == getpgrp();
      if (!has_had_it && info.si_pid != child && info.si_pid != getpid()) kill(child, number);
    }
    return *ending;
  }

  // What a launcher such as torchrun started elsewhere goes only if it is first asked politely.
  [[nodiscard]] Ending wait_for_group(pid_t leader, std::optional<uint64_t> most_nanoseconds,
                                      const std::function<void()>& meanwhile) const {
    using std::chrono::steady_clock;
    constexpr auto kGrace = std::chrono::seconds(5);
    auto deadline =
        steady_clock::now() + std::chrono::nanoseconds(most_nanoseconds.value_or(INT64_MAX / 2));
    bool timed_out = false, interrupted = false;
    std::optional<Ending> ending;
    for (; !(ending = ending_of(leader)); meanwhile()) {
      const int number = sigtimedwait(&held_, nullptr, &kMoment);
      if (number > 0 && number != SIGCHLD) {
        kill(-leader, number);
        if (number != SIGHUP && number != SIGINT && number != SIGQUIT && number != SIGTERM)
          continue;
        interrupted = true;
        deadline = std::min(deadline, steady_clock::now() + kGrace);
      } else if (steady_clock::now() >= deadline) {
        kill(-leader, timed_out || interrupted ? SIGKILL : SIGTERM);
        timed_out = !interrupted;
        deadline += kGrace;
      }
    }
    if (timed_out || interrupted) kill(-leader, SIGKILL);
    return {ending->status, ending->signal, leader, timed_out, interrupted};
  }

 private:
  // A time-out may send SIGTERM again, and has SIGKILL for a report that takes too long.
  static void survive(int number) {
    if (number == SIGTERM) signal(SIGTERM, [](int) {});
  }

  sigset_t held_{};
  sigset_t inherited_mask_{};
  sighandler_t inherited_child_action_;
};

}  // namespace

Command::Command(std::vector<std::string> arguments)
    : arguments_(std::move(arguments)), program_(find_program(arguments_.at(0))) {}

Ending Command::run(const std::map<std::string, std::string>& environment,
                    const std::optional<Unattended>& unattended,
                    const std::function<void()>& meanwhile) const {
  std::vector<char*> arguments;
  arguments.reserve(arguments_.size() + 1);
  for (const std::string& argument : arguments_) {
    arguments.push_back(const_cast<char*>(argument.c_str()));
  }
  arguments.push_back(nullptr);

  const HeldSignals signals;
  const GroupSignalMonitor group;
  const pid_t launcher = getpid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::set<pid_t> earlier_children = unattended ? own_children() : std::set<pid_t>();
  int failure[2];  // a pipe that a successful exec closes
  const pid_t child = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw UserError("cannot run {}: {}", arguments_[0], strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) raise(SIGKILL);
    signals.restore();
    for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
    if (!unattended || leave_unattended(*unattended)) execvp(program_.c_str(), arguments.data());
    const int error = errno;
    _exit(write(failure[1], &error, sizeof error) < 0 ? 126 : 127);
  }

  group.guard(child);
  close(failure[1]);
  int error = 0;
  const bool failed = read(failure[0], &error, sizeof error) > 0;
  close(failure[0]);
  const Ending ending = unattended
                            ? signals.wait_for_group(child, unattended->most_nanoseconds, meanwhile)
                            : signals.wait_for(child, group, meanwhile);
  if (ending.timed_out || ending.interrupted) end_orphans(earlier_children);
  if (failed) throw UserError("cannot run {}: {}", arguments_[0], strerror(error));
  return ending;
}

void die_of(int signal) {
  fflush(nullptr);
  prctl(PR_SET_DUMPABLE, 0);  // our core would replace the command's
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
}

}  // namespace vramtrace
