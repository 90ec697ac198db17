// A running process, as /proc shows it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace vramtrace {

class Target {
 public:
  // Throws a UserError if there is no such process.
  explicit Target(int pid);

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] bool is_alive() const;
  [[nodiscard]] std::vector<std::string> arguments() const;
  // What follows "name:" in its status file.
  [[nodiscard]] std::string status(const std::string& name) const;

  struct Code {
    uint64_t start;
    uint64_t end;
    std::string file_name;
  };
  // Empty if we may not look.
  [[nodiscard]] std::vector<Code> code() const;

 private:
  [[nodiscard]] std::string path_of(const char* file) const;

  int pid_;
};

}  // namespace vramtrace
