// Runs the user's command as if we were not in between.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace vramtrace {

struct Ending {
  int status;  // as a shell gives it: 128 plus the signal, if one ended it
  int signal;
  int pid;
  bool timed_out = false;
  bool interrupted = false;  // we were asked to stop
};

// For a command that nobody watches. It gets a process group of its own, and no input.
struct Unattended {
  std::filesystem::path output;
  std::optional<uint64_t> most_nanoseconds;
};

class Command {
 public:
  // Throws a UserError if there is no such program.
  explicit Command(std::vector<std::string> arguments);

  // Adds `environment` to our own. Signals that only we were sent go on to the command, and
  // it is killed if we are. Its orphans become our children. `meanwhile` is called often.
  [[nodiscard]] Ending run(
      const std::map<std::string, std::string>& environment,
      const std::optional<Unattended>& unattended = {},
      const std::function<void()>& meanwhile = [] {}) const;

  [[nodiscard]] const std::string& program() const { return program_; }

 private:
  std::vector<std::string> arguments_;
  std::string program_;
};

// As the command did, so that a shell's loop stops at Ctrl-C and a test runner sees a crash.
void die_of(int signal);

}  // namespace vramtrace
