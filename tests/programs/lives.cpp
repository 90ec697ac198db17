// lives SCENARIO: awkward ways to fork, exec, take signals and end.
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vramtrace_simulator.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "scenarios.h"
#include "vramtrace.h"

namespace {

void mark_a_run() { const vramtrace::Run run("marked"); }

void expect_success_of(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

void forks_and_execs() {
  const pid_t child = fork();
  allocate(child == 0 ? 600 : 400);
  if (child == 0) _exit(0);
  // NOLINTNEXTLINE(bugprone-unsafe-functions): vfork shares the tracer's memory, which is the test
  if (vfork() == 0) _exit(0);
  while (wait(nullptr) > 0) continue;
  churn();
}

// The child allocates round the hooks, and its parent had nothing to hand down.
void forks_and_frees_unseen() {
  if (const pid_t child = fork()) return expect_success_of(child);
  allocate();
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  const auto find = reinterpret_cast<decltype(&dlsym)>(dlvsym(libc, "dlsym", "GLIBC_2.2.5"));
  void* unhooked = find(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
  void* block = nullptr;
  OK(reinterpret_cast<int (*)(void**, size_t)>(unhooked)(&block, 64));
  OK(cudaFree(block));
  _exit(0);
}

void frees_in_a_destructor() {
  static struct Holder {
    void* block = allocate(77);
    ~Holder() { cudaFree(block); }
  } holder;
  allocate();
}

void is_killed() {
  allocate();
  churn();
  raise(SIGKILL);
}

// Such a frame has no simple rule, so libgcc's own unwinder is asked.
[[gnu::noinline]] void allocate_in_realigned_frames(int depth) {
  alignas(64) char aligned[64];
  void* variable = alloca(depth + 1);
  depth > 0 ? allocate_in_realigned_frames(depth - 1) : churn(1);
  asm volatile("" : : "r"(aligned), "r"(variable) : "memory");
}

// The other thread keeps the tracer busy, under its own locks and under the loader's.
void forks_while_threads_allocate() {
  allocate();
  std::atomic<bool> finished = false;
  std::thread other([&] {
    void* (*const open)(const char*, int) = dlopen;
    while (!finished) {
      dlclose(open(nullptr, RTLD_NOW));
      churn(1);
      allocate_in_realigned_frames(30);
    }
  });
  for (int round = 0; round < 100; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(10);
      dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 1; }, nullptr);
      if (round % 10 == 0) mark_a_run();
      _exit(0);
    }
    expect_success_of(child);
  }
  finished = true;
  other.join();
}

// No fork handler runs. The child writes last, so that damage to its parent's file would stay.
void forks_by_system_call() {
  allocate(8);
  int ends[2];
  OK(pipe(ends));
  const auto child = static_cast<pid_t>(syscall(SYS_fork));
  char go = 0;
  if (child == 0) {
    CHECK(read(ends[0], &go, 1) == 1);
    mark_a_run();
    _exit(0);
  }
  allocate(992);
  CHECK(write(ends[1], &go, 1) == 1);
  expect_success_of(child);
}

// NOLINTBEGIN(bugprone-unsafe-functions, clang-analyzer-*): vfork is the test
void vforks_and_execs() {
  allocate(400);
  const pid_t child = vfork();
  if (child == 0) {
    execl("/proc/self/exe", "lives", "allocates_quietly", nullptr);
    _exit(70);
  }
  expect_success_of(child);
  churn();
}
// NOLINTEND(bugprone-unsafe-functions, clang-analyzer-*)

void allocates_quietly() {
  allocate(600);
  exit(0);
}

void execs() {
  allocate(400);
  execl("/proc/self/exe", "lives", "allocates_quietly", nullptr);
}

void exits_while_threads_allocate() {
  allocate();
  for (int count = 0; count < 3; ++count) {
    std::thread([] {
      for (void* block = nullptr;; cudaFree(block)) cudaMalloc(&block, 8);
    }).detach();
  }
  churn(500);
}

void exits_at_once() {
  allocate();
  _exit(7);
}

// With libbad_disk.so, which raises the signal while the tracer writes.
void exits_from_a_signal_handler() {
  CHECK(signal(SIGUSR1, [](int) { _exit(7); }) != SIG_ERR);
  churn();
}

// With libother_tool.so. A signal handler that interrupted malloc is in the same position.
void exits_where_malloc_is_unsafe() {
  if (*arguments) allocate();
  *static_cast<bool*>(dlsym(RTLD_DEFAULT, "other_tool_forbids_malloc")) = true;
  _exit(7);
}

// Any other thread that left the signal unblocked would take it, and end the process.
void waits_for_its_signal() {
  allocate();
  {
    const vramtrace::Run makes_the_tracer_measure("run");
  }
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  OK(pthread_sigmask(SIG_BLOCK, &wanted, nullptr));
  OK(kill(getpid(), SIGTERM));
  CHECK(sigwaitinfo(&wanted, nullptr) == SIGTERM);
}

// Says how often a signal came, and then dies of it.
void counts_signals() {
  static std::atomic<int> count = 0;
  const int number = std::stoi(arguments[0]);
  if (arguments[1]) OK(setpgid(0, 0));
  for (int run = 0; run < 5; ++run) {
    const vramtrace::Run step("step");
    allocate(200);
  }
  CHECK(signal(number, [](int) { ++count; }) != SIG_ERR);
  dprintf(STDOUT_FILENO, "ready\n");
  for (int waits = 0; count == 0 && waits < 2000; ++waits) usleep(10'000);
  dprintf(STDOUT_FILENO, "signalled\n");
  for (int waits = 0; waits < 30; ++waits) usleep(10'000);
  dprintf(STDOUT_FILENO, "%d\n", count.load());
  CHECK(signal(number, SIG_DFL) != SIG_ERR);
  raise(number);
}

// After each call, copies the simulator's counts to a file that outlives SIGKILL.
void publishes_its_books() {
  const auto read_books = reinterpret_cast<decltype(&vramtrace_sim_read_books)>(
      dlsym(RTLD_DEFAULT, "vramtrace_sim_read_books"));
  auto* counts = static_cast<volatile uint64_t*>(
      mmap(nullptr, 16, PROT_WRITE, MAP_SHARED, open(arguments[0], O_RDWR), 0));
  CHECK(read_books && counts != MAP_FAILED);
  const auto publish = [&] {
    vramtrace_sim_books books{};
    read_books(-1, &books);
    counts[0] = books.allocations;
    counts[1] = books.frees;
  };
  alarm(60);
  dprintf(STDOUT_FILENO, "ready\n");
  for (size_t round = 0;; ++round) {
    void* block = allocate(8 + round % 1000);
    publish();
    OK(cudaFree(block));
    publish();
  }
}

}  // namespace

int main(int, char** argv) {
  play(
      argv,
      {SCENARIO(forks_and_execs), SCENARIO(forks_and_frees_unseen), SCENARIO(frees_in_a_destructor),
       SCENARIO(is_killed), SCENARIO(forks_while_threads_allocate), SCENARIO(forks_by_system_call),
       SCENARIO(vforks_and_execs), SCENARIO(allocates_quietly), SCENARIO(execs),
       SCENARIO(exits_while_threads_allocate), SCENARIO(exits_at_once),
       SCENARIO(exits_from_a_signal_handler), SCENARIO(exits_where_malloc_is_unsafe),
       SCENARIO(waits_for_its_signal), SCENARIO(counts_signals), SCENARIO(publishes_its_books)});
}
