// RMM's real library on an arena of our own, as its pools need the static runtime in it.
#include <cstdio>
#include <rmm/device_buffer.hpp>
#include <vector>

// The library would ask that runtime.
rmm::cuda_device_id rmm::get_current_cuda_device() { return rmm::cuda_device_id{0}; }
rmm::cuda_set_device_raii::cuda_set_device_raii(cuda_device_id) : old_device_(0) {}
rmm::cuda_set_device_raii::~cuda_set_device_raii() noexcept = default;

namespace {

char* next_block = nullptr;

struct Arena {
  void* allocate(cuda::stream_ref, size_t bytes, size_t alignment) {
    return allocate_sync(bytes, alignment);
  }
  void deallocate(cuda::stream_ref, void*, size_t, size_t) noexcept {}
  void* allocate_sync(size_t, size_t) { return next_block += 8192; }
  void deallocate_sync(void*, size_t, size_t) noexcept {}
  bool operator==(const Arena&) const = default;
  [[maybe_unused]] friend void get_property(const Arena&, cuda::mr::device_accessible) noexcept {}
};

}  // namespace

int main(int count, char**) {
  void* arena = nullptr;
  cudaMalloc(&arena, 1 << 20);
  next_block = static_cast<char*>(arena);
  const cuda::stream_ref stream{cudaStream_t{}};
  for (int step = 0; step < 12; ++step) {
    const rmm::device_buffer scratch(3000, stream, Arena());
    auto* result = new rmm::device_buffer(5000, stream, Arena());  // leaked
    if (count == 1) delete result;
  }
  cudaFree(arena);
}
