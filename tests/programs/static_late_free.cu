// Built with NVIDIA's real static runtime, through which a destructor frees one of two blocks. The
// driver makes them, as that runtime cannot allocate on the simulator.
#include <cuda.h>

#include "check.h"

struct Cache {
  CUdeviceptr block = 0;
  ~Cache() { printf("%d\n", cudaFree(reinterpret_cast<void*>(block))); }
} cache __attribute__((init_priority(101)));  // before the runtime, and so destroyed after it

int main() {
  CUcontext context = nullptr;
  CUdeviceptr lost = 0;
  cudaFree(nullptr);
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  OK(cuMemAlloc(&cache.block, 1));
  OK(cuMemAlloc(&lost, 1000));
}
