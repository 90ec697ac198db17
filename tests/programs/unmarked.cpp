// unmarked CASE: programs that mark no runs.
#include <cuda_runtime_api.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr size_t kMiB = 1 << 20;

struct Buffer {
  [[gnu::always_inline]] explicit Buffer(size_t bytes) { cudaMalloc(&data, bytes); }
  Buffer(const Buffer&) = delete;
  [[gnu::always_inline]] ~Buffer() { cudaFree(data); }
  void* data = nullptr;
};

template <bool HasTemporaries, bool WorkGoesOn = false>
void piles_up() {
  const Buffer weights(kMiB);
  std::vector<void*> kept(50);
  for (void*& block : kept) {
    if (HasTemporaries) Buffer(4096);
    cudaMalloc(&block, kMiB);  // piles
  }
  for (void* block : kept) {
    if (WorkGoesOn) Buffer(512);
    cudaFree(block);
  }
}

// The clean-up begins just before the last block is made, as it can where threads share the work.
void sets_up_after_other_work() {
  for (int pass = 0; pass < 10; ++pass) Buffer(4096);
  std::vector<void*> kept(10);
  for (void*& block : kept) {
    if (&block == &kept.back()) cudaFree(std::exchange(kept.front(), nullptr));
    cudaMalloc(&block, kMiB);
  }
  for (void* block : kept) cudaFree(block);
}

void stops_freeing() {
  std::vector<void*> kept;
  for (int pass = 0; pass < 40; ++pass) {
    void* block = nullptr;
    cudaMalloc(&block, kMiB);
    pass < 10 ? void(cudaFree(block)) : kept.push_back(block);
  }
  for (void* block : kept) cudaFree(block);
}

void batches_with_streams() {
  for (int pass = 0; pass < 6; ++pass) {
    void* blocks[10];
    cudaStream_t streams[10];
    for (void*& block : blocks) cudaMalloc(&block, 4096);
    for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
    for (void* block : blocks) cudaFree(block);
  }
}

void only_events() {
  cudaEvent_t event = nullptr;
  for (int pass = 0; pass < 30; ++pass) cudaEventCreate(&event);
}

void regrows_first() {
  void* buffer = nullptr;
  for (size_t pass = 1; pass <= 40; ++pass) {
    cudaFree(buffer);
    cudaMalloc(&buffer, pass * kMiB);
    Buffer(4096);
  }
  cudaFree(buffer);
}

[[gnu::noinline]] void step() {
  const Buffer input(4096);
  Buffer(512);
}

void fills_a_cache() {
  void* entry = nullptr;
  for (int pass = 0; pass < 100; ++pass) {
    if (pass < 40 && pass % 4 == 0) cudaMalloc(&entry, kMiB);
    step();
  }
}

void trains_in_epochs() {
  const Buffer weights(kMiB);
  for (int epoch = 0; epoch < 25; ++epoch) {
    for (int batch = 0; batch < 8; ++batch) step();  // each epoch begins here
    Buffer(256);
  }
}

void keeps_a_pool() {
  cudaMemPool_t pool = nullptr;
  uint64_t all = UINT64_MAX;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all);
  void *weights = nullptr, *batch = nullptr;
  cudaMallocAsync(&weights, 128 * kMiB, nullptr);
  for (int pass = 0; pass < 20; ++pass) {
    cudaMallocAsync(&batch, (pass == 7 ? 512 : 32) * kMiB, nullptr);
    cudaFreeAsync(batch, nullptr);
  }
  cudaFreeAsync(weights, nullptr);
}

}  // namespace

int main(int, char** argv) {
  std::map<std::string, void (*)()>{{"piles_up", piles_up<true>},
                                    {"may_set_up", piles_up<false>},
                                    {"feeds_later_work", piles_up<true, true>},
                                    {"sets_up_after_other_work", sets_up_after_other_work},
                                    {"stops_freeing", stops_freeing},
                                    {"batches_with_streams", batches_with_streams},
                                    {"only_events", only_events},
                                    {"regrows_first", regrows_first},
                                    {"fills_a_cache", fills_a_cache},
                                    {"trains_in_epochs", trains_in_epochs},
                                    {"keeps_a_pool", keeps_a_pool}}
      .at(argv[1])();
}
