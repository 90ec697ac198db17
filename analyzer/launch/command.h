// Runs the user's command as if we were not in between.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace vramtrace {

struct Ending {
  int status;  // as a shell gives it: 128 plus the signal, if one ended it
  int signal;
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

  // Adds `environment` to our own. Signals that only we were sent go on to the command.
  [[nodiscard]] Ending run(const std::map<std::string, std::string>& environment,
                           const std::optional<Unattended>& unattended = {}) const;

 private:
  std::vector<std::string> arguments_;
  std::string program_;
};

}  // namespace vramtrace
