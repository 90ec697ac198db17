// steps SCENARIO: ten marked runs of one kind.
#include <cuda.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vramtrace.h>

#include "scenarios.h"

namespace {

template <class Step>
void repeat(Step step) {
  for (int number = 0; number < 10; ++number) {
    const vramtrace::Run run("step");
    step();
  }
}

void tidy() {
  repeat([] { churn(1); });
}

void leak() {
  repeat([] { allocate(); });
}

void linger() {
  leak();
  sleep(2);
}

void exits_by_system_call() {
  churn(1);
  syscall(SYS_exit_group, 0);
}

void has_long_names() {
  for (int test = 0; test < 6; ++test) {
    const vramtrace::Run run((std::string(5000, 'x') + std::to_string(test)).c_str());
    test == 1 ? (void)allocate() : churn(1);
  }
}

int exported_and_released() {
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle handle = 0;
  int descriptor = -1;
  OK(cuInit(0));
  OK(cuMemCreate(&handle, 2 << 20, &properties, 0));
  OK(cuMemExportToShareableHandle(&descriptor, handle, properties.requestedHandleTypes, 0));
  OK(cuMemRelease(handle));
  return descriptor;
}

void keeps_exports() { repeat(exported_and_released); }

void closes_exports() {
  repeat([] { close(exported_and_released()); });
}

void keeps_duplicates() {
  repeat([] {
    const int descriptor = exported_and_released();
    CHECK(dup(descriptor) >= 0 && close(descriptor) == 0);
  });
}

// Something else then has the descriptor's number.
void replaces_exports() {
  repeat([] { dup2(STDIN_FILENO, exported_and_released()); });
}

}  // namespace

int main(int, char** argv) {
  play(argv, {SCENARIO(tidy), SCENARIO(leak), SCENARIO(linger), SCENARIO(exits_by_system_call),
              SCENARIO(has_long_names), SCENARIO(keeps_exports), SCENARIO(keeps_duplicates),
              SCENARIO(closes_exports), SCENARIO(replaces_exports)});
}
