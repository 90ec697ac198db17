// Hears from processes that could not make their trace file, and so could leave no gap in it.
#pragma once

#include <string>
#include <vector>

namespace vramtrace {

// Listens on an abstract Unix socket, which needs no room on a disk and no rights to a folder.
class LostFiles {
 public:
  LostFiles();
  ~LostFiles();
  LostFiles(const LostFiles&) = delete;

  // The value of format::kLauncherVariable.
  [[nodiscard]] const std::string& key() const { return key_; }

  // The names heard since the last call. The kernel keeps only the first few.
  [[nodiscard]] std::vector<std::string> take() const;

 private:
  std::string key_;
  int socket_;
};

}  // namespace vramtrace
