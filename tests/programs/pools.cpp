// Pools that announce their blocks, and stand-ins with the names of pools that do not.
// usage: pools SCENARIO. It prints how many bytes it has in use at the end of each run.
#include <cuda_runtime_api.h>
#include <vramtrace.h>

#include <string_view>

#include "check.h"

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>
#define HAS_EXTENSIONS
#endif

namespace {

constexpr size_t kArena = 1 << 20;

[[gnu::always_inline]] inline char* from_cuda(size_t bytes = kArena) {
  void* memory = nullptr;
  OK(cudaMalloc(&memory, bytes));
  return static_cast<char*>(memory);
}

// `step` returns the bytes in use after it.
template <class Step>
void repeat(Step&& step) {
  for (size_t index = 0; index < 8; ++index) {
    const vramtrace::Run run("step");
    printf("%zu\n", static_cast<size_t>(step(index)));
  }
}

void leak_from(char* arena) {
  repeat([&](size_t index) {
    vramtrace_pool_alloc("mine", arena + 4096, 1000);
    vramtrace_pool_free("mine", arena + 4096);
    vramtrace_pool_alloc("mine", arena + 4 * index, 4);  // leaked from the header's pool
    return 4 * (index + 1);
  });
}

void nest() {
  char* arena = from_cuda();
  vramtrace_pool_alloc("outer", arena, kArena / 2);
  leak_from(arena);
}

void make_arenas(bool release, bool by_reset) {
  repeat([&](size_t) {
    char* arena = from_cuda();
    vramtrace_pool_alloc("outer", arena, 4096);
    vramtrace_pool_alloc("inner", arena, 16);
    if (release) {
      OK(by_reset ? cudaDeviceReset() : cudaFree(arena));
    } else {
      vramtrace_pool_free("outer", arena);
    }
    return 0;
  });
}

#ifdef HAS_EXTENSIONS
template <class Description>
Description blank() {
  Description description{};
  description.extCompatID = NVTX_EXT_COMPATID_MEM;
  description.structSize = sizeof description;
  return description;
}

nvtxMemHeapHandle_t add_heap(char* start, size_t bytes, uint32_t usage) {
  const nvtxMemVirtualRangeDesc_t range{bytes, start};
  auto heap = blank<nvtxMemHeapDesc_t>();
  heap.usage = usage;
  heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  heap.typeSpecificDescSize = sizeof range;
  heap.typeSpecificDesc = &range;
  heap.messageType = NVTX_MESSAGE_TYPE_ASCII;
  heap.message.ascii = "scratch";
  return nvtxMemHeapRegister(nullptr, &heap);
}

nvtxMemRegionHandle_t add_region(nvtxMemHeapHandle_t heap, char* start, size_t bytes) {
  const nvtxMemVirtualRangeDesc_t range{bytes, start};
  nvtxMemRegionHandle_t handle = nullptr;
  auto batch = blank<nvtxMemRegionsRegisterBatch_t>();
  batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  batch.heap = heap;
  batch.regionCount = 1;
  batch.regionDescElementSize = sizeof range;
  batch.regionDescElements = &range;
  batch.regionHandleElementsOut = &handle;
  nvtxMemRegionsRegister(nullptr, &batch);
  return handle;
}

void resize_region(char* start, size_t bytes) {
  const nvtxMemVirtualRangeDesc_t range{bytes, start};
  auto batch = blank<nvtxMemRegionsResizeBatch_t>();
  batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  batch.regionDescCount = 1;
  batch.regionDescElementSize = sizeof range;
  batch.regionDescElements = &range;
  nvtxMemRegionsResize(nullptr, &batch);
}

void remove_region(uint32_t type, nvtxMemRegionRef_t region) {
  auto batch = blank<nvtxMemRegionsUnregisterBatch_t>();
  batch.refType = type;
  batch.refCount = 1;
  batch.refElementSize = sizeof region;
  batch.refElements = &region;
  nvtxMemRegionsUnregister(nullptr, &batch);
}

void use_every_nvtx_call() {
  constexpr uint32_t kPool = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  char* arena = from_cuda();
  nvtxMemHeapHandle_t outer = add_heap(arena, kArena, kPool), inner = nullptr;
  add_region(outer, arena, 4096);
  inner = add_heap(arena, 4096, kPool);
  nvtxMemRegionHandle_t region = nullptr;
  repeat([&](size_t index) {
    switch (index) {
      case 0: add_region(inner, arena, 100); return 100;
      case 1: region = add_region(outer, arena + 8192, 20); return 120;
      case 2: resize_region(arena, 300); return 320;
      case 3: remove_region(NVTX_MEM_REGION_REF_TYPE_HANDLE, {.handle = region}); return 300;
      case 4: add_region(inner, arena + 512, 7); return 307;
      case 5: remove_region(NVTX_MEM_REGION_REF_TYPE_POINTER, {arena}); return 7;
      case 6:
        nvtxMemHeapReset(nullptr, inner);
        add_region(outer, arena + 8192, 9);
        return 9;
      default: nvtxMemHeapUnregister(nullptr, outer); return 0;
    }
  });
}

void describe_leaks_with_nvtx() {
  repeat([](size_t index) {
    char* memory = from_cuda();
    add_region(NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE, memory, 8);
    add_region(add_heap(memory, kArena, NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT), memory + 8, 8);
    return kArena * (index + 1);
  });
}
#endif

}  // namespace

namespace tsl {
struct BFCAllocator {
  [[gnu::noinline]] static char* Extend() { return from_cuda(); }
};
}  // namespace tsl

namespace rmm::mr {
struct cuda_memory_resource {
  [[gnu::always_inline]] static char* allocate() { return from_cuda(); }
};
template <class Upstream>
struct pool_memory_resource {
  [[gnu::always_inline]] static char* expand_pool() { return Upstream::allocate(); }
};
}  // namespace rmm::mr

int main(int count, char** arguments) {
  CHECK(count == 2);
  const std::string_view scenario = arguments[1];
  using RmmPlain = rmm::mr::cuda_memory_resource;
  using RmmPool = rmm::mr::pool_memory_resource<RmmPlain>;
  void* memory = nullptr;
  if (scenario == "device") leak_from(from_cuda());
  if (scenario == "second_device") {
    OK(cudaSetDevice(1));
    char* arena = from_cuda();
    OK(cudaSetDevice(0));
    leak_from(arena);
  }
  if (scenario == "pinned") OK(cudaMallocHost(&memory, kArena));
  if (scenario == "managed") OK(cudaMallocManaged(&memory, kArena));
  if (memory) leak_from(static_cast<char*>(memory));
  if (scenario == "pageable") {
    static char arena[8192];
    vramtrace_pool_alloc(nullptr, arena, 1);  // before CUDA is in use
    vramtrace_pool_free(nullptr, nullptr);
    from_cuda();
    leak_from(arena);
  }
  if (scenario == "nested") nest();
  if (scenario == "freed_arenas") make_arenas(true, false);
  if (scenario == "reset_arenas") make_arenas(true, true);
  if (scenario == "leaked_arenas") make_arenas(false, false);
#ifdef HAS_EXTENSIONS
  if (scenario == "nvtx") use_every_nvtx_call();
  if (scenario == "nvtx_descriptions") describe_leaks_with_nvtx();
#endif
  if (scenario == "bfc_grows") repeat([](size_t) { return !tsl::BFCAllocator::Extend(); });
  if (scenario == "bfc_and_leak") {
    tsl::BFCAllocator::Extend();
    repeat([](size_t) { return !from_cuda(4); });
  }
  if (scenario == "rmm_pool") {
    RmmPool::expand_pool();
    repeat([](size_t) { return cudaFree(from_cuda()); });
  }
  if (scenario == "rmm_plain") repeat([](size_t) { return !RmmPlain::allocate(); });
  if (scenario == "rmm_announces") leak_from(RmmPool::expand_pool());
}
