// ranks [leak|hoard|kill|fail=RANK]... [all_leak] [stray] [helper] [setenv|putenv]
//
// One rank of a job. It learns its number from MY_RANK, or else from Open MPI.
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "check.h"
#include "vramtrace.h"

namespace {

std::vector<std::string> words;
std::string rank;

bool has(const std::string& word) { return std::ranges::count(words, word) > 0; }
bool is_mine(const std::string& what) { return has(what + "=" + rank); }

void step() {
  void* block = nullptr;
  OK(cudaMalloc(&block, 4096));
  OK(cudaFree(block));
  if (is_mine("leak")) OK(cudaMalloc(&block, 1000));                             // one rank's leak
  if (has("all_leak")) OK(cudaMalloc(&block, is_mine("hoard") ? 1 << 20 : 64));  // every rank's
}

// A new thread starts on device 0, whichever its process chose.
void pin_a_batch() {
  void* batch = nullptr;
  OK(cudaMallocHost(&batch, 256));  // makes the stray context
  OK(cudaFreeHost(batch));
}

// It inherits the rank's environment, and is killed as a data loader's workers are.
void start_helper(char* program) {
  const pid_t child = fork();
  if (child == 0) execl(program, program, "is_helper", nullptr);
  CHECK(waitpid(child, nullptr, 0) == child);
}

}  // namespace

int main(int argc, char** argv) {
  words.assign(argv + 1, argv + argc);
  const char* number = getenv(getenv("MY_RANK") ? "MY_RANK" : "OMPI_COMM_WORLD_RANK");
  CHECK(number);
  rank = number;
  if (has("is_helper")) {
    step();
    raise(SIGKILL);
  }
  if (getenv("MY_DEVICE")) OK(cudaSetDevice(atoi(getenv("MY_DEVICE"))));
  if (has("stray")) std::thread(pin_a_batch).join();
  for (int run = 0; run < 8; ++run) {
    vramtrace_run_begin("step");
    step();
    if (run == 1 && has("helper")) start_helper(argv[0]);
    vramtrace_run_end();
    if (run == 0 && has("setenv")) OK(setenv("RANK", rank.c_str(), 1));
    if (run == 0 && has("putenv")) OK(putenv(strdup(("RANK=" + rank).c_str())));
    if (run == 5 && is_mine("kill")) raise(SIGKILL);
    if (run == 5 && is_mine("fail")) return 9;
  }
  if (has("setenv") || has("putenv")) CHECK(getenv("RANK") == rank);
}
