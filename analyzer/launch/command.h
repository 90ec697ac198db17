// Runs the user's command as if we were not in between.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace vramtrace {

struct Ending {
  int status;  // as a shell gives it: 128 plus the signal, if one ended it
  int signal;
};

class Command {
 public:
  // Throws a UserError if there is no such program.
  explicit Command(std::vector<std::string> arguments);

  // Adds `environment` to our own. Signals that only we were sent go on to the command.
  [[nodiscard]] Ending run(const std::map<std::string, std::string>& environment) const;

 private:
  std::vector<std::string> arguments_;
  std::string program_;
};

}  // namespace vramtrace
