// The operating system, reached in ways that are safe inside someone else's process: no stdio, and
// no call that is a cancellation point.
#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace {

inline constexpr uint64_t kPageSize = 4096;

// A descriptor that lives for one operation. The host may close or reuse any that we kept.
class Descriptor {
 public:
  Descriptor(const char* path, int flags);
  Descriptor(const std::string& path, int flags) : Descriptor(path.c_str(), flags) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] size_t read_at(uint64_t offset, void* bytes, size_t size) const;
  [[nodiscard]] bool write_at(uint64_t offset, std::string_view bytes) const;

 private:
  int number_;
};

// Threads that a library starts while this exists will never take the program's signals.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

inline uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

uint32_t thread_id();
std::string host_name();
std::string working_directory();
std::string read_file(const std::string& path, size_t most = SIZE_MAX);  // empty if unreadable
// A numeric field of /proc/PID/stat, as proc(5) numbers them. 0 if it is unknown.
uint64_t process_statistic(pid_t pid, size_t field);
void make_directories(const std::string& path);
void print_to_stderr(std::string_view message);

std::vector<std::string_view> split(std::string_view text, char separator);

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace vramtrace
