#include "analyzer/launch/lost_files.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>

#include "proto/format.h"

namespace vramtrace {

LostFiles::LostFiles() : socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  std::random_device random;
  while (key_.size() < 2 * format::kLauncherNameSize) key_ += fmt::format("{:08x}", random());
  sockaddr_un address{.sun_family = AF_UNIX};
  key_.copy(address.sun_path + 1, format::kLauncherNameSize);
  // Where sockets are forbidden, the process's own warning is all that there is.
  if (bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) key_.clear();
}

LostFiles::~LostFiles() {
  if (socket_ >= 0) close(socket_);
}

std::vector<std::string> LostFiles::take() const {
  std::vector<std::string> names;
  char bytes[512];
  for (ssize_t size = 0; (size = recv(socket_, bytes, sizeof bytes, MSG_DONTWAIT)) >= 0;) {
    const std::string_view message(bytes, size);
    if (message.starts_with(key_)) names.emplace_back(message.substr(key_.size()));
  }
  return names;
}

}  // namespace vramtrace
