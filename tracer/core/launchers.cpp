#include "tracer/core/launchers.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "tracer/core/settings.h"

namespace vramtrace {
namespace {

std::string_view first_of(std::string_view keys) { return keys.substr(0, keys.find(':')); }

void send_news(std::string_view key, format::News news, std::string_view path,
               int milliseconds_to_wait = 0) {
  sockaddr_un address{.sun_family = AF_UNIX};
  key.copy(address.sun_path + 1, format::kLauncherNameSize);
  const long socket =
      syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) return;
  iovec parts[] = {{const_cast<char*>(key.data()), key.size()},
                   {&news, sizeof news},
                   {const_cast<char*>(path.data()), path.size()}};
  const msghdr message{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  if (syscall(SYS_connect, socket, &address, sizeof address) == 0 &&
      syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) > 0 && milliseconds_to_wait > 0) {
    pollfd hang_up{static_cast<int>(socket), POLLIN};
    TEMP_FAILURE_RETRY(syscall(SYS_poll, &hang_up, 1, milliseconds_to_wait));
  }
  syscall(SYS_close, socket);
}

}  // namespace

void tell_launchers(format::News news, std::string_view path) {
  for (std::string_view keys = settings().launcher_keys; !keys.empty();) {
    send_news(first_of(keys), news, path);
    keys.remove_prefix(std::min(keys.size(), first_of(keys).size() + 1));
  }
}

void greet_launcher() {
  const std::string_view key = first_of(settings().launcher_keys);
  if (key.substr(std::min(key.size(), 2 * format::kLauncherNameSize)) == std::to_string(getppid()))
    send_news(key, format::News::kLoaded, "");
}

void ask_launcher_for_summary() {
  const std::string_view key = first_of(settings().launcher_keys);
  if (!key.empty()) send_news(key, format::News::kSummary, "", 60'000);
}

}  // namespace vramtrace
