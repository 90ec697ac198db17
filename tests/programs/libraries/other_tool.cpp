// Someone else's preloaded library. It wraps the functions that the tracer does, and malloc.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

extern "C" {

void (*other_tool_leaves_by)() = nullptr;
bool other_tool_forbids_malloc = false;

void* __libc_malloc(size_t bytes);

void* malloc(size_t bytes) noexcept {
  if (other_tool_forbids_malloc) __builtin_trap();
  return __libc_malloc(bytes);
}

cudaError_t cudaFree(void* block) {
  static const auto real = reinterpret_cast<decltype(&cudaFree)>(dlsym(RTLD_NEXT, "cudaFree"));
  if (other_tool_leaves_by) other_tool_leaves_by();
  return real(block);
}

// One hooked function that calls others, through the tracer's exports.
cudaError_t cudaMalloc(void** block, size_t bytes) {
  static const auto real = reinterpret_cast<decltype(&cudaMalloc)>(dlsym(RTLD_NEXT, "cudaMalloc"));
  if (other_tool_leaves_by) other_tool_leaves_by();
  if (bytes == 1000) dprintf(STDOUT_FILENO, "the other tool saw it\n");
  void* scratch = nullptr;
  if (bytes == 1000 && cudaMalloc(&scratch, 1) == cudaSuccess) cudaFree(scratch);
  return real(block, bytes);
}
}
