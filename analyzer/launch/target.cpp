#include "analyzer/launch/target.h"

#include <fstream>
#include <sstream>

#include "analyzer/util/user_error.h"

namespace vramtrace {

Target::Target(int pid) : pid_(pid) {
  if (!is_alive() && threads().size() > 1)
    throw UserError(
        "the main thread of process {} has ended, which hides the rest. Use vramtrace run", pid);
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

std::string Target::status(const std::string& name, std::optional<int> thread) const {
  std::ifstream file(path_of("status", thread));
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + ":\t")) return line.substr(name.size() + 2);
  }
  return "";
}

std::vector<int> Target::threads() const {
  std::vector<int> ids;
  std::error_code ended;
  for (std::filesystem::directory_iterator each(path_of("task"), ended), end; each != end;
       each.increment(ended)) {
    ids.push_back(std::stoi(each->path().filename()));
  }
  return ids;
}

std::vector<uint64_t> Target::system_call(int thread) const {
  std::vector<uint64_t> words;
  std::ifstream file(path_of("syscall", thread));
  for (std::string word; file >> word && isdigit(word[0]);)
    words.push_back(std::stoull(word, nullptr, 0));
  return words;
}

std::vector<std::string> Target::libraries() const {
  std::vector<std::string> names;
  std::ifstream file(path_of("maps"));
  for (std::string line; std::getline(file, line);) {
    std::string addresses, permissions;
    std::istringstream(line) >> addresses >> permissions;
    if (permissions.find('x') != std::string::npos)
      names.push_back(line.substr(line.find_last_of('/') + 1));
  }
  return names;
}

// The kernel makes the same check for this file as for ptrace.
bool Target::may_be_traced() const { return std::ifstream(path_of("mem")).is_open(); }

bool Target::shares(const std::filesystem::path& file) const {
  std::error_code ignored;
  return equivalent(file, path_of("root") / file.relative_path(), ignored);
}

std::string Target::path_of(std::string_view file, std::optional<int> thread) const {
  return thread ? fmt::format("/proc/{}/task/{}/{}", pid_, *thread, file)
                : fmt::format("/proc/{}/{}", pid_, file);
}

}  // namespace vramtrace
