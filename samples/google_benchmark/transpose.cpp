// A benchmark that knows nothing of vramtrace, and forgets one of its two buffers.
#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>

static void Transpose(benchmark::State& state) {
  const size_t bytes = state.range(0) * state.range(0) * sizeof(float);
  void *input = nullptr, *output = nullptr;
  cudaMalloc(&input, bytes);
  cudaMalloc(&output, bytes);
  while (state.KeepRunning()) cudaMemcpy(output, input, bytes, cudaMemcpyDeviceToDevice);
  cudaFree(input);
}
BENCHMARK(Transpose)->Arg(512)->Iterations(10);

BENCHMARK_MAIN();
