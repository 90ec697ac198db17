#include "analyzer/launch/inbox.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <random>

namespace vramtrace {

Inbox::Inbox() : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  std::random_device random;
  while (key_.size() < 2 * format::kLauncherNameSize) key_ += fmt::format("{:08x}", random());
  key_ += std::to_string(getpid());
  sockaddr_un address{.sun_family = AF_UNIX};
  key_.copy(address.sun_path + 1, format::kLauncherNameSize);
  if (bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_, SOMAXCONN) != 0) {
    key_.clear();
  }
}

Inbox::~Inbox() {
  if (socket_ >= 0) close(socket_);
}

void Inbox::read(const std::function<void(format::News, const std::string&, int)>& take) const {
  constexpr int kMillisecondsToSend = 1000;
  for (int line = 0; (line = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(line)) {
    pollfd sent{line, POLLIN};
    poll(&sent, 1, kMillisecondsToSend);
    std::string message(key_.size() + 1 + PATH_MAX, '\0');
    int descriptor = -1;
    alignas(cmsghdr) char enclosure[CMSG_SPACE(sizeof descriptor)];
    iovec text{message.data(), message.size()};
    msghdr parts{.msg_iov = &text,
                 .msg_iovlen = 1,
                 .msg_control = enclosure,
                 .msg_controllen = CMSG_LEN(sizeof descriptor)};
    message.resize(std::max<ssize_t>(0, recvmsg(line, &parts, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)));
    if (const cmsghdr* header = message.empty() ? nullptr : CMSG_FIRSTHDR(&parts))
      memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    if (message.size() > key_.size() && message.starts_with(key_)) {
      take(static_cast<format::News>(message[key_.size()]), message.substr(key_.size() + 1),
           descriptor);
    } else {
      close(descriptor);
    }
  }
}

}  // namespace vramtrace
