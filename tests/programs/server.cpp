// Works until its input ends, and then checks itself. Usage: server HOW LEAKED_BYTES
//   asked    one request for each line of input
//   paced    requests without end, with a sleep between them
//   busy     the same on three threads, none of which ever sleeps
//   spinning no work and no call of any function, until SIGUSR1
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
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
  static std::atomic<bool> spinning = how == "spinning";
  signal(SIGUSR1, [](int) { spinning = false; });
  puts("ready");
  while (spinning) continue;
  for (int number = 0; how == "asked" ? getchar() != EOF : !input_has_ended(); ++number) {
    handle_request(number);
    if (how == "asked") puts("served");
    if (how == "paced") OK(usleep(2000));
    if (how == "busy") churn_heap(2000);
  }
  done = true;
  for (std::thread& helper : helpers) helper.join();
  puts("finished");
}
