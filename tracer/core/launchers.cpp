#include "tracer/core/launchers.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tracer/core/settings.h"

namespace vramtrace {
namespace {

std::string_view first_of(std::string_view keys) { return keys.substr(0, keys.find(':')); }

bool send_news(std::string_view key, format::News news, std::string_view path,
               int milliseconds_to_wait = 0, int descriptor = -1) {
  sockaddr_un address{.sun_family = AF_UNIX};
  key.copy(address.sun_path + 1, format::kLauncherNameSize);
  const long socket =
      syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) return false;
  iovec parts[] = {{const_cast<char*>(key.data()), key.size()},
                   {&news, sizeof news},
                   {const_cast<char*>(path.data()), path.size()}};
  alignas(cmsghdr) char enclosure[CMSG_SPACE(sizeof descriptor)]{};
  auto* header = new (enclosure) cmsghdr{CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  const msghdr message{.msg_iov = parts,
                       .msg_iovlen = std::size(parts),
                       .msg_control = enclosure,
                       .msg_controllen = descriptor < 0 ? 0 : sizeof enclosure};
  const bool was_sent = syscall(SYS_connect, socket, &address, sizeof address) == 0 &&
                        syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) > 0;
  if (was_sent && milliseconds_to_wait > 0) {
    pollfd hang_up{static_cast<int>(socket), POLLIN};
    TEMP_FAILURE_RETRY(syscall(SYS_poll, &hang_up, 1, milliseconds_to_wait));
  }
  syscall(SYS_close, socket);
  return was_sent;
}

}  // namespace

void tell_launchers(format::News news, std::string_view path) {
  for (std::string_view keys = settings().launcher_keys; !keys.empty();) {
    send_news(first_of(keys), news, path);
    keys.remove_prefix(std::min(keys.size(), first_of(keys).size() + 1));
  }
}

format::PendingEvents* share_pending_events(std::string_view path) {
  constexpr size_t kSize = sizeof(format::PendingEvents);
  const std::string_view key = first_of(settings().launcher_keys);
  const int memory = key.empty() ? -1 : memfd_create("vramtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (memory < 0) return nullptr;
  void* shared = syscall(SYS_fallocate, memory, 0, 0L, kSize) == 0
                     ? mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0)
                     : MAP_FAILED;
  const bool is_taken = shared != MAP_FAILED && madvise(shared, kSize, MADV_DONTFORK) == 0 &&
                        send_news(key, format::News::kPending, path, 0, memory);
  syscall(SYS_close, memory);
  if (!is_taken && shared != MAP_FAILED) munmap(shared, kSize);
  return is_taken ? static_cast<format::PendingEvents*>(shared) : nullptr;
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
