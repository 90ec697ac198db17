// What needs a process in which cuInit has not run: settings, and calls that come too early or
// late.
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "fixture.h"

namespace {

int device_count() {
  int count = -1;
  cuInit(0);
  cuDeviceGetCount(&count);
  return count;
}

TEST(Startup, RefusesCallsBeforeInit) {
  expect_in_new_process([] {
    CUdeviceptr address = 0;
    int version = 0;
    return cuMemAlloc(&address, 1) == CUDA_ERROR_NOT_INITIALIZED &&
           cuDriverGetVersion(&version) == CUDA_SUCCESS && books().allocations == 0;
  });
}

TEST(Startup, DefaultsToOneDeviceOf16GiB) {
  expect_in_new_process([] {
    unsetenv("VRAMTRACE_SIM_DEVICES");
    unsetenv("VRAMTRACE_SIM_MEMORY");
    size_t bytes = 0;
    return device_count() == 1 && cuDeviceTotalMem(&bytes, 0) == CUDA_SUCCESS &&
           bytes == 16384 * kMiB;
  });
}

TEST(Startup, NamesAMalformedSetting) {
  expect_in_new_process(
      [] {
        setenv("VRAMTRACE_SIM_MEMORY", "lots", 1);
        return cuInit(0) == CUDA_ERROR_INVALID_VALUE;
      },
      "VRAMTRACE_SIM_MEMORY is 'lots'");
}

TEST(Startup, VisibleDevicesEndAtTheFirstInvalidEntryAndKeepTheirIdentity) {
  expect_in_new_process([] {
    setenv("CUDA_VISIBLE_DEVICES", "1,-1,0", 1);
    char bus_id[16] = "";
    return device_count() == 1 && cuDeviceGetPCIBusId(bus_id, sizeof bus_id, 0) == CUDA_SUCCESS &&
           std::strcmp(bus_id, "0000:02:00.0") == 0;
  });
}

TEST(Startup, NoVisibleDeviceFailsInit) {
  expect_in_new_process([] {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    return cuInit(0) == CUDA_ERROR_NO_DEVICE;
  });
}

TEST(Startup, AForkedChildWorksOnlyIfItsParentHadNotInitialized) {
  expect_in_new_process([] {
    const auto init_in_child = [] {
      const pid_t child = fork();
      if (child == 0) _exit(cuInit(0));
      int status = 0;
      waitpid(child, &status, 0);
      return WEXITSTATUS(status);
    };
    return init_in_child() == CUDA_SUCCESS && device_count() == 2 &&
           init_in_child() == CUDA_ERROR_NOT_INITIALIZED && device_count() == 2;
  });
}

TEST(Startup, HasShutDownForExitHandlersThatWereRegisteredFirst) {
  expect_in_new_process([] {
    static CUdeviceptr address = 0;
    std::atexit([] { _exit(cuMemFree(address) != CUDA_ERROR_DEINITIALIZED); });
    CUcontext context = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    return cuMemAlloc(&address, 1) == CUDA_SUCCESS;
  });
}

}  // namespace
