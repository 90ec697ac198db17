#include "tracer/adapters/googletest/socket.h"

#include <netdb.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "tracer/core/detour.h"
#include "tracer/core/import_table.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"

namespace vramtrace::googletest {
namespace {

// No resolver would send a query for an empty host.
constexpr const char* kAddress = ":vramtrace";
constexpr const char* kPort = kAddress + 1;
constexpr int kFamily = kSocket;

// GoogleTest closes the connection when the tests end, and aborts at any later event, such as a
// second RUN_ALL_TESTS or a failure in a static destructor. So its SocketWriter gets a copy of its
// virtual table in which closing does nothing.
//
// That object is {virtual table, socket, host, ...}.
bool keep_open(uint64_t writer, const char* host) {
  enum Entry { kOffset, kType, kDestroy, kDelete, kSend, kClose, kEntries };
  static constinit void* copy[kEntries] = {};

  struct {
    void** table;
    int socket;
    const char* host;
  } found{};
  const bool holds_host = reinterpret_cast<uint64_t>(host) - writer <= 40;
  iovec here{&found, sizeof found}, there{reinterpret_cast<void*>(writer), sizeof found};
  if (holds_host) {
    memcpy(&found, there.iov_base, sizeof found);
  } else if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) < 0 || found.host != host) {
    return false;
  }
  if (found.socket != kSocket) return false;
  std::copy_n(found.table - kDestroy, kEntries, copy);
  copy[kClose] = reinterpret_cast<void*>(+[] {});
  *reinterpret_cast<void***>(writer) = copy + kDestroy;
  return true;
}

int resolve(const char* host, const char*, const addrinfo*, addrinfo** result) {
  *result = static_cast<addrinfo*>(calloc(1, sizeof(addrinfo)));  // as freeaddrinfo expects
  if (!*result) return EAI_MEMORY;
  (*result)->ai_family = kFamily;
  (*result)->ai_addr = reinterpret_cast<sockaddr*>(const_cast<char*>(host));
  return 0;
}

int make_socket() { return kSocket; }

// A short host's text lies in the SocketWriter itself. With the strings of libstdc++'s old ABI it
// does not, but the caller has the writer's address in a register or on its stack.
[[gnu::noinline, gnu::no_sanitize_address]] int connect_to(int, const char* host) {
  for (uint64_t words = 2; words <= 4; ++words) {
    if (keep_open((reinterpret_cast<uint64_t>(host) / 8 - words) * 8, host)) return 0;
  }
  __builtin_unwind_init();  // saves those registers
  const auto* stack = static_cast<const uint64_t*>(__builtin_frame_address(0));
  for (int place = -5; place < 128 && !keep_open(stack[place], host);) ++place;
  return 0;
}

template <class Function>
void* ours_if(bool concerned, Function* ours, std::atomic<void*>& next, const char* name) {
  if (concerned) return reinterpret_cast<void*>(ours);
  return cached(next, [&] { return find_next(name); });
}

void* choose_getaddrinfo(const Call& call) {
  static constinit std::atomic<void*> next = nullptr;
  const auto* host = call.argument<const char*>(0);
  const auto* port = call.argument<const char*>(1);
  return ours_if(host && !*host && port && strcmp(port, kPort) == 0, resolve, next, "getaddrinfo");
}

void* choose_socket(const Call& call) {
  static constinit std::atomic<void*> next = nullptr;
  return ours_if(call.argument<int>(0) == kFamily, make_socket, next, "socket");
}

void* choose_connect(const Call& call) {
  static constinit std::atomic<void*> next = nullptr;
  return ours_if(call.argument<int>(0) == kSocket, connect_to, next, "connect");
}

// A sanitizer passes calls on. Any other definition that comes before ours may be a mock, and so is
// one that the linker has put in with --wrap, which leaves nothing to import.
bool reaches_us(const std::string& name, const std::vector<Import>& imports) {
  if (find_global(("__interceptor_" + name).c_str())) return true;
  return is_our_code(find_global(name.c_str())) &&
         std::ranges::count(imports, name, &Import::name) > 0;
}

}  // namespace

const char* socket_address(const void* googletest_code) {
  std::vector<Import> imports;
  for (const Library& library : loaded_libraries()) {
    if (library.contains(googletest_code))
      imports = imports_of(library, [](std::string_view) { return true; });
  }
  for (const std::string name : {"getaddrinfo", "socket", "connect", "write"}) {
    if (reaches_us(name, imports)) continue;
    recorder().note("googletest",
                    "GoogleTest's tests are not runs, because the program has its own " + name +
                        "(). Mark them with vramtrace.h.");
    return nullptr;
  }
  return kAddress;
}

}  // namespace vramtrace::googletest

VRAMTRACE_DETOUR(getaddrinfo, vramtrace::googletest::choose_getaddrinfo)
VRAMTRACE_DETOUR(socket, vramtrace::googletest::choose_socket)
VRAMTRACE_DETOUR(connect, vramtrace::googletest::choose_connect)
