#include "analyzer/launch/target.h"

#include <fstream>
#include <sstream>

#include "analyzer/user_error.h"

namespace vramtrace {

Target::Target(int pid) : pid_(pid) {
  if (!is_alive()) throw UserError("there is no running process {}", pid);
  if (const std::string process = status("Tgid"); process != std::to_string(pid)) {
    throw UserError("{} is a thread: attach to its process, {}", pid, process);
  }
}

bool Target::is_alive() const {
  const std::string state = status("State");
  return !state.empty() && state[0] != 'Z' && state[0] != 'X';
}

std::vector<std::string> Target::arguments() const {
  std::vector<std::string> words;
  std::ifstream file(path_of("cmdline"));
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

std::string Target::status(const std::string& name) const {
  std::ifstream file(path_of("status"));
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + ":\t")) return line.substr(name.size() + 2);
  }
  return "";
}

std::vector<Target::Code> Target::code() const {
  std::vector<Code> ranges;
  std::ifstream file(path_of("maps"));
  for (std::string line; std::getline(file, line);) {
    Code range{.file_name = line.substr(line.find_last_of('/') + 1)};
    char dash = 0;
    std::string permissions;
    std::istringstream(line) >> std::hex >> range.start >> dash >> range.end >> permissions;
    if (permissions.find('x') != std::string::npos) ranges.push_back(range);
  }
  return ranges;
}

std::string Target::path_of(const char* file) const {
  return fmt::format("/proc/{}/{}", pid_, file);
}

}  // namespace vramtrace
