// Works until its input ends, and then checks itself. Usage: server HOW LEAKED_BYTES
//   asked    one request for each line of input
//   paced    requests without end, with a sleep between them
//   busy     the same on three threads, none of which ever sleeps
//   loading  the same on one thread, which is mostly inside the loader
// These do nothing until SIGUSR1:
//   spinning calls no function, and keeps its state in registers
//   waiting  is in epoll_wait, which any stop interrupts
//   sleeping sleeps again and again, and notices if it is woken early
//   writing  is halfway through a long write
//   stuck    is blocked while it holds malloc's lock
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

namespace {

size_t leaked_bytes = 0;
void* latest_result = nullptr;  // the first one to be freed was made before any tracer came

void handle_request(int number) {
  void* scratch = nullptr;
  OK(cudaMalloc(&scratch, 256));
  int copy = 0;
  OK(cudaMemcpy(scratch, &number, sizeof number, cudaMemcpyHostToDevice));
  OK(cudaFree(latest_result));
  OK(cudaMalloc(&latest_result, 512));

  // The runtime calls the driver for this through a pointer that it holds.
  void* kept = nullptr;
  if (leaked_bytes > 0) OK(cudaMallocManaged(&kept, leaked_bytes));  // the leak

  CUdeviceptr direct = 0;
  OK(cuMemAlloc(&direct, 64));
  CHECK(cuMemFree(direct + 1) != CUDA_SUCCESS);
  OK(cuMemFree(direct));
  OK(cudaMemcpy(&copy, scratch, sizeof copy, cudaMemcpyDeviceToHost));
  CHECK(copy == number);
  OK(cudaFree(scratch));
}

bool input_has_ended() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0;
}

void churn_heap(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    errno = EDOM;
    const std::string text(100 + round % 5000, 'x');
    CHECK(text.find('y') == std::string::npos && errno == EDOM);
  }
}

void churn_loader() {
  for (int round = 0; round < 10; ++round) {
    void* library = dlopen("libresolv.so.2", RTLD_NOW);
    CHECK(library && dlclose(library) == 0);
  }
}

std::atomic<bool> is_idle = true;
int full_pipe[2] = {-1, -1};

[[gnu::target("avx")]] void spin() {
  using Lanes [[gnu::vector_size(32)]] = double;
  fesetround(FE_UPWARD);
  errno = EDOM;
  Lanes lanes = {};
  double turns = 0;
  for (; is_idle; ++turns) {
    lanes += 1;
    asm volatile("" : "+x"(lanes));
  }
  CHECK(lanes[0] == turns && lanes[3] == turns && fegetround() == FE_UPWARD && errno == EDOM);
}

void wait_for_signal() {
  epoll_event event;
  CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) == -1 && !is_idle);
}

void sleep_soundly() {
  using namespace std::chrono;
  while (is_idle) {
    const auto start = steady_clock::now();
    CHECK((usleep(100'000) == 0 && steady_clock::now() - start >= 100ms) || !is_idle);
  }
}

// Its reader is a child, so that it has no other thread to lend.
void write_slowly() {
  int ends[2];
  CHECK(pipe(ends) == 0);
  std::string text(1 << 20, 'x');
  if (fork() == 0) {
    close(ends[1]);
    sleep(2);
    while (read(ends[0], text.data(), text.size()) > 0) continue;
    _exit(0);
  }
  CHECK(write(ends[1], text.data(), text.size()) == ssize_t(text.size()));
}

void block_inside_malloc() {
  signal(SIGPIPE, SIG_IGN);
  CHECK(pipe(full_pipe) == 0 && dup2(full_pipe[1], STDERR_FILENO) >= 0);
  const std::string filling(fcntl(full_pipe[1], F_GETPIPE_SZ), 'x');
  CHECK(write(full_pipe[1], filling.data(), filling.size()) > 0);
  malloc_stats();
}

}  // namespace

int main(int count, char** words) {
  CHECK(count == 3);
  const std::string how = words[1];
  leaked_bytes = strtoul(words[2], nullptr, 10);
  setlinebuf(stdout);
  OK(cudaMalloc(&latest_result, 512));

  std::atomic<bool> done = false;
  std::vector<std::thread> helpers(how == "busy" ? 2 : 0);
  for (std::thread& helper : helpers) {
    helper = std::thread([&] {
      while (!done) churn_heap(100);
    });
  }
  signal(SIGUSR1, [](int) {
    is_idle = false;
    if (full_pipe[0] >= 0) close(full_pipe[0]);
  });
  puts("ready");
  if (how == "spinning") spin();
  if (how == "waiting") wait_for_signal();
  if (how == "sleeping") sleep_soundly();
  if (how == "writing") write_slowly();
  if (how == "stuck") block_inside_malloc();
  for (int number = 0; how == "asked" ? getchar() != EOF : !input_has_ended(); ++number) {
    handle_request(number);
    if (how == "asked") puts("served");
    if (how == "paced") OK(usleep(2000));
    if (how == "busy") churn_heap(2000);
    if (how == "loading") churn_loader();
  }
  done = true;
  for (std::thread& helper : helpers) helper.join();
  puts("finished");
}
