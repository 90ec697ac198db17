#include "tracer/core/system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "proto/printable.h"
#include "tracer/core/per_process.h"

namespace vramtrace {
namespace {

template <class... Arguments>
long retried_syscall(long number, Arguments... arguments) {
  return TEMP_FAILURE_RETRY(syscall(number, arguments...));
}

}  // namespace

Descriptor::Descriptor(const char* path, int flags)
    : number_(
          static_cast<int>(retried_syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666))) {}

Descriptor::~Descriptor() {
  const int earlier_error = errno;
  if (number_ >= 0) syscall(SYS_close, number_);
  errno = earlier_error;
}

size_t Descriptor::read_at(uint64_t offset, void* bytes, size_t size) const {
  return std::max(0L, retried_syscall(SYS_pread64, number_, bytes, size, offset));
}

bool Descriptor::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const long written = retried_syscall(SYS_pwrite64, number_, bytes.data(), bytes.size(), offset);
    if (written <= 0) return false;
    bytes.remove_prefix(written);
    offset += written;
  }
  return true;
}

[[gnu::hot]] uint32_t thread_id() {
  static constinit thread_local uint32_t id = 0;
  static constinit thread_local uint32_t generation = 0;
  if (id == 0 || generation != fork_generation) {
    id = static_cast<uint32_t>(syscall(SYS_gettid));
    generation = fork_generation;
  }
  return id;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::string working_directory() {
  std::string path(PATH_MAX, '\0');
  return getcwd(path.data(), path.size()) ? path.c_str() : ".";
}

std::string read_file(const std::string& path, size_t most) {
  const Descriptor file(path, O_RDONLY);
  std::string text;
  char chunk[1024];
  while (text.size() < most) {
    const long size = retried_syscall(SYS_read, file.number(), chunk, sizeof chunk);
    if (size <= 0) break;
    text.append(chunk, size);
  }
  return text;
}

uint64_t process_statistic(pid_t pid, size_t field) {
  // "pid (name) state parent ...", where the name can hold anything.
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat");
  const std::string_view after_name = std::string_view(stat).substr(stat.rfind(')') + 1);
  const std::vector<std::string_view> fields = split(after_name, ' ');
  return field - 2 < fields.size() ? strtoull(std::string(fields[field - 2]).c_str(), nullptr, 10)
                                   : 0;
}

void make_directories(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0777);
  }
}

void print_to_stderr(std::string_view message) {
  const std::string line = "vramtrace: " + printable(message) + "\n";
  const SignalsBlocked while_writing;
  sigset_t pending;
  sigpending(&pending);
  if (retried_syscall(SYS_write, STDERR_FILENO, line.data(), line.size()) >= 0) return;

  // These two failures come with a signal, which would kill the program.
  const int signal = errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;
  if (signal == 0 || sigismember(&pending, signal)) return;
  const uint64_t ours = uint64_t{1} << (signal - 1);
  const timespec no_time{};
  syscall(SYS_rt_sigtimedwait, &ours, nullptr, &no_time, sizeof ours);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

}  // namespace vramtrace
