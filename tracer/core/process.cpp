#include "tracer/core/process.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "proto/secrets.h"
#include "tracer/core/detour.h"
#include "tracer/core/forks.h"
#include "tracer/core/guard.h"
#include "tracer/core/labels.h"
#include "tracer/core/launchers.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

std::vector<uint32_t> ancestors() {
  constexpr int kParent = 4;
  std::vector<uint32_t> pids;
  for (uint32_t pid = getppid(); pid != 0 && pids.size() < 64;) {
    pids.push_back(pid);
    pid = process_statistic(static_cast<pid_t>(pid), kParent);
  }
  return pids;
}

void finish(int status, bool is_abrupt) {
  // The child of a vfork shares our memory and must leave the parent's file alone. And making a
  // recorder would call malloc, which a signal handler may have interrupted.
  if (getpid() == TraceFile::last_creator) guarded([&] { recorder().finish(status, is_abrupt); });
}

[[gnu::constructor]] void begin() {
  guarded([] {
    watch_forks();
    greet_launcher();
  });
  // Registered before the loader's own handler, so it runs after every library's destructors.
  on_exit([](int status, void*) { finish(status, false); }, nullptr);
}

// Looked up early: _exit is called from signal handlers and forked children, where dlsym may hang.
void* const real_exit = find_next("_exit");

void* finish_before_exit(const Call& call) {
  finish(call.argument<int>(0), true);
  void (*const bare_exit)(int) = [](int status) { syscall(SYS_exit_group, status); };
  return real_exit ? real_exit : reinterpret_cast<void*>(bare_exit);
}

}  // namespace

std::string describe_process() {
  using Field = field::Process;
  std::string bytes;
  Message<Field> process(bytes);
  process.text(Field::host, host_name());
  process.text(Field::boot_id, read_file("/proc/sys/kernel/random/boot_id").substr(0, 36));
  process.number(Field::pid, getpid());
  const std::vector<uint32_t> pids = ancestors();
  process.add_packed_uint32(Field::ancestors, pids.begin(), pids.end());
  const std::string command = read_file("/proc/self/cmdline");
  const std::vector<std::string_view> words = split(command, '\0');
  std::vector<std::string> arguments(words.begin(), words.end());
  if (!settings().keep_secrets) arguments = mask_arguments(arguments);
  for (const std::string& argument : arguments) process.add_bytes(Field::arguments, argument);
  process.number(Field::keeps_secrets, settings().keep_secrets);
  process.number(Field::exits_unseen, find_global("_cgo_topofstack") != nullptr);  // Go's runtime
  process.text(Field::directory, working_directory());
  add_labels(process);
  for (const std::string& spec : settings().run_specs) process.text(Field::run_specs, spec);
  process.number(Field::forked, may_have_inherited_blocks());
  const uint64_t start = process_start_ns();
  process.add_fixed64(Field::unix_time_ns, now_ns(CLOCK_REALTIME) - (now_ns() - start));
  process.text(Field::tracer_version, VRAMTRACE_VERSION);
  return bytes;
}

}  // namespace vramtrace

VRAMTRACE_DETOUR(_exit, vramtrace::finish_before_exit)
VRAMTRACE_DETOUR(_Exit, vramtrace::finish_before_exit)

// GCC's AddressSanitizer exits at start-up when another library is preloaded before it.
VRAMTRACE_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
