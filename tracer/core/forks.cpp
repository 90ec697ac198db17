#include "tracer/core/forks.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/core/per_process.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

constinit std::atomic<uint64_t> start_ns = 0;
constinit std::atomic<pid_t> own_pid = 0;
constinit std::atomic<int> threads_forking = 0;
constinit std::atomic<int> threads_visiting = 0;
constinit thread_local int own_holds = 0;
constinit std::atomic<bool> has_blocks_to_inherit = false;
constinit std::atomic<bool> began_with_blocks = false;

// No side waits for ever: the other may need a lock of the program's that this one holds.
uint64_t patience_ends() { return now_ns() + 1'000'000'000; }

void before_fork() {
  ++threads_forking;
  const uint64_t deadline = patience_ends();
  while (threads_visiting > 0 && now_ns() < deadline) sched_yield();
}

void after_fork_in_child() {
  if (getpid() != own_pid) fork_mark.is_set = false;  // kernels before 4.14 do not clear it
  notice_fork();
}

}  // namespace

void begin_image() {
  if (fork_mark.is_set.exchange(true)) return;
  start_ns = now_ns();
  if (own_pid.exchange(getpid()) == 0) return;
  began_with_blocks = has_blocks_to_inherit.load();
  ++fork_generation;
  threads_forking = 0;
  threads_visiting = 0;
}

void begin_afresh() {
  start_ns = now_ns();
  began_with_blocks = has_blocks_to_inherit = true;
  ++fork_generation;
}

bool may_have_inherited_blocks() { return began_with_blocks; }

void note_blocks_to_inherit() { has_blocks_to_inherit = true; }

void watch_forks() {
  notice_fork();
  madvise(&fork_mark, sizeof fork_mark, MADV_WIPEONFORK);
  pthread_atfork(before_fork, [] { --threads_forking; }, after_fork_in_child);
}

ForksHeldOff::ForksHeldOff() {
  if (own_holds++ > 0) return;
  const uint64_t deadline = patience_ends();
  // Each side announces itself and then looks for the other, so one of them sees the other.
  for (++threads_visiting; threads_forking > 0 && now_ns() < deadline; ++threads_visiting) {
    --threads_visiting;
    sched_yield();
  }
}

ForksHeldOff::~ForksHeldOff() {
  if (--own_holds == 0) --threads_visiting;
}

int visit_libraries(int (*visit)(dl_phdr_info*, size_t, void*), void* data) {
  const ForksHeldOff while_the_loader_is_locked;
  return dl_iterate_phdr(visit, data);
}

uint64_t process_start_ns() { return start_ns; }

}  // namespace vramtrace
