// host SCENARIO: awkward stacks, descriptors and libraries.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>
#include <vramtrace.h>

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "scenarios.h"

namespace {

void closes_descriptors() {
  allocate();
  for (int number = 3; number < 100; ++number) close(number);
  CHECK(chdir("/") == 0);
  CHECK(open("/dev/null", O_RDONLY) == 3);
  churn();
  CHECK(fcntl(3, F_GETFD) == 0 && open("/dev/null", O_RDONLY) == 4);
}

void keeps_errno() {
  OK(cudaFree(nullptr));
  errno = EDOM;
  allocate();
  CHECK(errno == EDOM && dlerror() == nullptr);
}

void throws() {
  try {
    allocate();
    throw std::runtime_error("expected");
  } catch (const std::runtime_error&) {
    return;
  }
}

void has_a_small_stack() {
  OK(cudaFree(nullptr));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  OK(pthread_attr_setstacksize(&attributes, 20 << 10));
  pthread_t thread{};
  OK(pthread_create(&thread, &attributes, [](void*) { return allocate(); }, nullptr));
  pthread_join(thread, nullptr);
}

void may_write_little() {
  const rlimit limit{50'000, 50'000};
  OK(setrlimit(RLIMIT_FSIZE, &limit));
  churn();
}

void has_no_descriptor_left() {
  const rlimit limit{3, 3};
  OK(setrlimit(RLIMIT_NOFILE, &limit));
  allocate();
}

void loads_two_runtimes() {
  for (char** path = arguments; *path; ++path) {
    void* plugin = dlopen(*path, RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin != nullptr);
    const auto call = reinterpret_cast<int (*)(size_t)>(dlsym(plugin, "plugin_allocate"));
    CHECK(call(500) == cudaSuccess && call(size_t{1} << 50) == cudaErrorMemoryAllocation);
    dlclose(plugin);
  }
}

// With libother_tool.so, whose cudaMalloc and cudaFree leave by this function when asked.
void leave_calls_by(void (*leave)()) {
  *static_cast<void (**)()>(dlsym(RTLD_DEFAULT, "other_tool_leaves_by")) = leave;
}

void throws_through_hooks() {
  void* block = allocate(8);
  leave_calls_by([] { throw std::runtime_error("expected"); });
  int caught = 0;
  for (const bool frees : {false, true}) {
    try {
      frees ? (void)cudaFree(nullptr) : (void)allocate();
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  leave_calls_by(nullptr);
  CHECK(caught == 2 && std::uncaught_exceptions() == 0);
  OK(cudaFree(block));
  allocate();
}

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp, cert-err52-cpp)
void jumps_through_hooks() {
  static jmp_buf back;
  static void* const block = allocate(8);
  leave_calls_by([] { longjmp(back, 1); });
  if (setjmp(back) == 0) allocate();
  if (setjmp(back) == 0) cudaFree(nullptr);
  leave_calls_by(nullptr);
  allocate();
  OK(cudaFree(block));
}
// NOLINTEND(modernize-avoid-setjmp-longjmp, cert-err52-cpp)

void is_cancelled() {
  std::thread([] {
    pthread_cancel(pthread_self());
    allocate();
    churn();
    pthread_testcancel();
    CHECK(false);
  }).join();
}

void runs_a_coroutine() {
  static char stack[1 << 18];
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, [] { allocate(); }, 0);
  OK(swapcontext(&caller, &coroutine));
}

[[gnu::noinline]] void descend(int levels) {
  levels == 0 ? (void)allocate() : descend(levels - 1);
  asm volatile("");  // no tail call
}

void recurses() { descend(std::stoi(arguments[0])); }

void calls_from_generated_code() {
  // push %rbp; xor %ebp, %ebp; xchg %rsi, %rdi; call *%rsi; pop %rbp; ret
  constexpr unsigned char kCode[] = {0x55, 0x31, 0xed, 0x48, 0x87, 0xf7, 0xff, 0xd6, 0x5d, 0xc3};
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, kCode, sizeof kCode);
  OK(mprotect(page, 4096, PROT_READ | PROT_EXEC));
  reinterpret_cast<void (*)(void* (*)(size_t), size_t)>(page)(allocate, 1000);
}

// Each library's function allocates 500 bytes. Says whether they all had one address.
void replaces_a_library() {
  OK(cudaFree(allocate()));
  std::map<void*, int> addresses;
  auto* unload = reinterpret_cast<void*>(dlclose);
  if (getenv("BY_HANDLE")) unload = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlclose");
  if (const char* path = getenv("DEEP_UNLOADER"))
    unload = dlsym(dlopen(path, RTLD_NOW | RTLD_DEEPBIND), "unload");
  for (char** path = arguments; *path; ++path) {
    void* library = dlopen(*path, RTLD_NOW);
    CHECK(library != nullptr);
    void* function = dlsym(library, "enter");
    ++addresses[function];
    reinterpret_cast<void (*)(cudaError_t (*)(void**, size_t))>(function)(cudaMalloc);
    OK(reinterpret_cast<int (*)(void*)>(unload)(library));
  }
  if (addresses.size() == 1) puts("same address");
}

// One thread allocates under the loader's lock, while the other makes the tracer ask the loader.
void allocates_under_the_loaders_lock() {
  allocate();
  std::atomic<bool> finished = false;
  std::thread other([&] {
    while (!finished) {
      dlclose(dlopen(nullptr, RTLD_NOW));
      churn(1);
    }
  });
  for (int round = 0; round < 2000; ++round) {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return churn(1), 1; }, nullptr);
  }
  finished = true;
  other.join();
}

void has_a_broken_stderr() {
  int ends[2];
  OK(pipe(ends));
  CHECK(close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
  CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
  churn();
}

// exit flushes streams after every handler, the tracer's and CUDA's included.
void allocates_last_of_all() {
  churn(1);
  const auto write = [](void*, const char*, size_t size) {
    for (int count = 0; count < 20'000; ++count) {
      vramtrace_pool_alloc("late", &size, 8);
      vramtrace_pool_free("late", &size);
    }
    return ssize_t(size);
  };
  fputc('x', fopencookie(nullptr, "w", {nullptr, write, nullptr, nullptr}));
}

void churns() { churn(); }

}  // namespace

int main(int, char** argv) {
  play(argv, {SCENARIO(closes_descriptors), SCENARIO(keeps_errno), SCENARIO(throws),
              SCENARIO(has_a_small_stack), SCENARIO(may_write_little),
              SCENARIO(has_no_descriptor_left), SCENARIO(loads_two_runtimes),
              SCENARIO(throws_through_hooks), SCENARIO(jumps_through_hooks), SCENARIO(is_cancelled),
              SCENARIO(runs_a_coroutine), SCENARIO(recurses), SCENARIO(calls_from_generated_code),
              SCENARIO(replaces_a_library), SCENARIO(allocates_under_the_loaders_lock),
              SCENARIO(has_a_broken_stderr), SCENARIO(allocates_last_of_all), SCENARIO(churns)});
}
