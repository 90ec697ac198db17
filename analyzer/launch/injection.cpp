// gdb works in two steps. The first waits for a safe moment, and can be given up. The second calls
// into the process, and must never be cut short: that would leave a thread unable to return.
#include "analyzer/launch/injection.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>
#include <optional>
#include <thread>

#include "analyzer/user_error.h"

namespace vramtrace {
namespace {

constexpr std::chrono::seconds kWaitForSafeMoment(10);
constexpr int kGdbNotFound = 127;

// A thread may call dlopen if it is inside neither the allocator nor the loader. That holds for one
// that sleeps in a system call, unless it waits for one of glibc's own locks (a futex operation
// other than WAIT_BITSET). It also holds for one that is just entering glibc from outside.
// Only glibc's symbols are read, as PyTorch's would keep the process stopped for seconds.
constexpr std::string_view kScript = R"(
set confirm off
set language c
set width 0
set auto-solib-add off
set print thread-events off
set print elements 1000
handle all nostop noprint pass
handle SIGINT nostop noprint pass
define consider
  if !$sleeper && $orig_rax >= 0 && ($rax == -4 || $rax == -512 || $rax == -514 || $rax == -516)
    if $orig_rax != 202 || ($rsi & 127) == 9
      set $sleeper = $_thread
    end
  end
end
define inject
  set $errno = ((int* (*)(void)) __errno_location)()
  set $saved = *$errno
  set $library = ((void* (*)(const char*, int)) dlopen)({library}, 2)
  if $library
    set $entry = ((void* (*)(void*, const char*)) dlsym)($library, "vramtrace_attach_v1")
    set $refusal = ((char* (*)(char*, char*, char*, int)) $entry)({arguments})
  else
    set $refusal = ((char* (*)(void)) dlerror)()
  end
  set *$errno = $saved
  if $refusal
    printf "\nvramtrace-refused %s\n", $refusal
  else
    echo \nvramtrace-injected\n
  end
end
attach {pid}
define hook-stop
  delete
  echo \nvramtrace-safe\n
end
sharedlibrary /lib(c|dl|pthread)[-.]
set language c
set $sleeper = 0
thread apply all -ascending -q consider
if $sleeper
  thread $sleeper
  echo \nvramtrace-safe\n
else
{breakpoints}
  continue &
end
echo \nvramtrace-armed\n
)";

// Every byte is escaped, so that no text is read as a command.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) literal += fmt::format("\\{:03o}", byte);
  return literal + "\"";
}

std::string script_for(int pid, const std::vector<Target::Code>& code, const Injection& injection) {
  std::string from_outside = "1";
  for (const Target::Code& range : code) {
    for (const char* glibc : {"libc.", "libc-", "ld-", "libdl.", "libdl-", "libpthread"}) {
      if (!range.file_name.starts_with(glibc)) continue;
      from_outside += fmt::format(" && *(unsigned long*) $rsp - {:#x}UL >= {:#x}UL", range.start,
                                  range.end - range.start);
    }
  }
  std::string breakpoints;
  for (const char* entry : {"malloc", "calloc", "free", "nanosleep", "usleep", "poll", "read"}) {
    breakpoints += fmt::format("  break *{} if {}\n", entry, from_outside);
  }
  const std::string arguments = fmt::format("{}, {}, {}, {:d}", c_string(injection.meeting_folder),
                                            c_string(injection.trace_folder),
                                            c_string(injection.run_specs), injection.use_cupti);
  return fmt::format(fmt::runtime(kScript), fmt::arg("pid", pid),
                     fmt::arg("library", c_string(injection.library)),
                     fmt::arg("arguments", arguments), fmt::arg("breakpoints", breakpoints));
}

// A file in memory, which nobody else can change and which never blocks its writer.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = "") : number_(memfd_create("vramtrace", 0)) {
    if (number_ < 0 || write(number_, text.data(), text.size()) != std::ssize(text)) {
      throw UserError("cannot make a file for gdb: {}", strerror(errno));
    }
  }
  ~MemoryFile() { close(number_); }
  MemoryFile(const MemoryFile&) = delete;

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] std::string text() const {
    std::string all;
    char chunk[4096];
    for (ssize_t size; (size = pread(number_, chunk, sizeof chunk, std::ssize(all))) > 0;) {
      all.append(chunk, size);
    }
    return all;
  }

 private:
  int number_;
};

class Gdb {
 public:
  explicit Gdb(const std::string& script) : script_(script) {
    const std::string path = fmt::format("/proc/self/fd/{}", script_.number());
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (pid_ = fork()) < 0) {
      throw UserError("cannot start gdb: {}", strerror(errno));
    }
    if (pid_ == 0) become_gdb(path.c_str(), ends[0]);
    close(ends[0]);
    input_ = ends[1];
  }
  ~Gdb() { close(input_); }
  Gdb(const Gdb&) = delete;

  [[nodiscard]] std::string output() const { return output_.text(); }
  [[nodiscard]] bool has_said(std::string_view word) const {
    return output().find(fmt::format("\n{}", word)) != std::string::npos;
  }
  bool has_ended(int options = WNOHANG) {
    if (int status = 0; !status_ && waitpid(pid_, &status, options) == pid_) status_ = status;
    return status_.has_value();
  }
  [[nodiscard]] bool was_not_found() const {
    return status_ && WIFEXITED(*status_) && WEXITSTATUS(*status_) == kGdbNotFound;
  }

  // At the end of its input it lets go of the process and quits. A signal would make it leave
  // its breakpoints behind.
  void finish_with(std::string_view command) {
    send(input_, command.data(), command.size(), MSG_NOSIGNAL);
    shutdown(input_, SHUT_WR);
    has_ended(0);
  }

 private:
  [[noreturn]] void become_gdb(const char* script, int input) const {
    setsid();  // away from Ctrl-C
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    (void)!seteuid(getuid());  // under sudo, only gdb needs to be root
    (void)!setegid(getgid());
    dup2(input, STDIN_FILENO);
    dup2(output_.number(), STDOUT_FILENO);
    dup2(output_.number(), STDERR_FILENO);
    unsetenv("DEBUGINFOD_URLS");
    setenv("LC_ALL", "C", 1);
    execlp("gdb", "gdb", "-q", "-nx", "-readnever", "-iex", "set auto-load off", "-iex",
           "set prompt", "-x", script, "-ex", "echo \\nvramtrace-waiting\\n", nullptr);
    _exit(kGdbNotFound);
  }

  MemoryFile script_;
  MemoryFile output_;
  pid_t pid_ = 0;
  int input_ = -1;
  std::optional<int> status_;
};

std::string last_words_of(const Gdb& gdb) {
  std::string text = gdb.output();
  text.resize(std::min(text.size(), text.rfind("\nvramtrace-waiting")));
  if (gdb.has_said("vramtrace-safe")) text = gdb.output();
  text.resize(text.find_last_not_of(" \n") + 1);
  std::ranges::replace(text, '\n', ' ');
  return text.substr(text.size() - std::min<size_t>(text.size(), 300));
}

[[noreturn]] void explain_failure(const Target& target, const Gdb& gdb) {
  constexpr const char* kInstead =
      "start the program with vramtrace run, or with the tracer in LD_PRELOAD";
  const std::string output = gdb.output();
  const std::string_view refused = "\nvramtrace-refused ";
  if (gdb.was_not_found()) throw UserError("attach needs gdb: install it, or {}", kInstead);
  if (const size_t place = output.find(refused); place != std::string::npos) {
    const size_t start = place + refused.size();
    const std::string reason = output.substr(start, output.find('\n', start) - start);
    if (reason.starts_with("it ")) {
      throw UserError("cannot attach to process {}: {}", target.pid(), reason);
    }
    throw UserError("process {} could not load the tracer ({}). {}", target.pid(), reason,
                    reason.find("static TLS") != std::string::npos
                        ? fmt::format("Its libraries have used up that room, so {}", kInstead)
                        : "It must be able to read that file, at that path");
  }
  if (!target.is_alive()) throw UserError("process {} ended before it was traced", target.pid());
  if (output.find("ptrace: Operation not permitted") != std::string::npos ||
      output.find("ptrace: Permission denied") != std::string::npos) {
    throw UserError(
        "ptrace of process {} was refused. Use sudo, or sysctl kernel.yama.ptrace_scope=0; a "
        "container needs CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE). Or {}",
        target.pid(), kInstead);
  }
  throw UserError("gdb could not load the tracer into process {}, so {}. It said: {}", target.pid(),
                  kInstead, last_words_of(gdb));
}

}  // namespace

void inject(const Target& target, const std::vector<Target::Code>& code,
            const Injection& injection) {
  Gdb gdb(script_for(target.pid(), code, injection));
  const auto deadline = std::chrono::steady_clock::now() + kWaitForSafeMoment;
  const auto has_failed = [&] {
    return gdb.has_ended() || !target.is_alive() ||
           (gdb.has_said("vramtrace-waiting") && !gdb.has_said("vramtrace-armed"));
  };
  while (!gdb.has_said("vramtrace-safe") && !has_failed()) {
    if (std::chrono::steady_clock::now() > deadline) {
      gdb.finish_with("delete\n");
      throw UserError(
          "process {} neither slept nor called malloc for {} s, so there was no safe "
          "moment to attach. It is unharmed: try again, or use vramtrace run",
          target.pid(), kWaitForSafeMoment.count());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  gdb.finish_with(gdb.has_said("vramtrace-safe") ? "inject\n" : "");
  if (!gdb.has_said("vramtrace-injected")) explain_failure(target, gdb);
}

}  // namespace vramtrace
