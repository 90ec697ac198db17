// Hears from a command's processes what they could not put into a trace file.
#pragma once

#include <functional>
#include <string>

#include "proto/format.h"

namespace vramtrace {

// Listens on an abstract Unix socket, which needs no room on a disk and no rights to a folder.
class Inbox {
 public:
  Inbox();
  ~Inbox();
  Inbox(const Inbox&) = delete;

  // For format::kLauncherVariable. Empty where sockets are forbidden.
  [[nodiscard]] const std::string& key() const { return key_; }

  // A sender that waits does so until `take` has returned. The descriptor is -1, or `take`'s to
  // close.
  void read(
      const std::function<void(format::News, const std::string& path, int descriptor)>& take) const;

 private:
  std::string key_;
  int socket_;
};

}  // namespace vramtrace
