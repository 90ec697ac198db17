// A running process, as /proc shows it.
#pragma once

#include <filesystem>
#include <optional>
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
  // What follows "name:" in the status file of the process, or of one of its threads.
  [[nodiscard]] std::string status(const std::string& name, std::optional<int> thread = {}) const;
  [[nodiscard]] std::vector<int> threads() const;
  // The number and then the arguments of the one that the thread waits in, if any.
  [[nodiscard]] std::vector<uint64_t> system_call(int thread) const;
  // The file names of the code that it has loaded. Empty if we may not look.
  [[nodiscard]] std::vector<std::string> libraries() const;
  [[nodiscard]] bool may_be_traced() const;
  // Whether that absolute path leads it to the same file as it leads us.
  [[nodiscard]] bool shares(const std::filesystem::path& file) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view file, std::optional<int> thread = {}) const;

  int pid_;
};

}  // namespace vramtrace
