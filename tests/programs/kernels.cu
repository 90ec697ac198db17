// Each test launches a kernel, and touches a __device__ and a __managed__ variable.
#include <vramtrace.h>

#include <string>

__device__ char table[3000];
__managed__ int launches;

template <int N>
__global__ void kernel() {
  table[N] = N;
  ++launches;
}

int main() {
  void (*const kernels[])() = {kernel<0>, kernel<1>, kernel<2>, kernel<3>};
  for (int test = 0; test < 4; ++test) {
    const vramtrace::Run run(("test " + std::to_string(test)).c_str());
    void* block = nullptr;
    kernels[test]<<<1, 1>>>();
    if (cudaMalloc(&block, 8) || cudaFree(block) || cudaDeviceSynchronize()) return 70;
  }
}
