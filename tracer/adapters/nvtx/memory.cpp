#include "tracer/adapters/nvtx/memory.h"

#if __has_include(<nvtx3/nvToolsExtMem.h>)

#define NVTX_NO_IMPL  // only the types
#include <nvtx3/nvToolsExtMem.h>

#include <algorithm>
#include <atomic>

#include "tracer/adapters/nvtx/heaps.h"
#include "tracer/adapters/nvtx/names.h"
#include "tracer/core/guard.h"
#include "tracer/core/hook.h"

namespace vramtrace::pools {
namespace {

// Later versions may make a structure longer.
template <class Description>
bool is_whole(const Description* description) {
  return description && description->structSize >= sizeof *description;
}

template <class Element, class Visit>
void for_each_element(const void* elements, size_t count, size_t stride, Visit&& visit) {
  if (!elements || stride < sizeof(Element)) return;
  for (size_t index = 0; index < count; ++index) {
    const char* element = static_cast<const char*>(elements) + index * stride;
    visit(*reinterpret_cast<const Element*>(element), index);
  }
}

Range range_of(const nvtxMemVirtualRangeDesc_t& range) {
  return {reinterpret_cast<uint64_t>(range.ptr), range.size};
}

std::string text_of(uint32_t type, nvtxMessageValue_t message) {
  nvtxEventAttributes_t named{};
  named.messageType = static_cast<int32_t>(type);
  named.message = message;
  return nvtx::name_of(&named);
}

// The handlers. `next` is the other tool's function or a stand-in, and gives out the handles.

using Domain = nvtxDomainHandle_t;

// Other heaps, and regions of the process-wide one, only describe memory that is already in use.
nvtxMemHeapHandle_t on_heap(decltype(&nvtxMemHeapRegister) next, Domain domain,
                            const nvtxMemHeapDesc_t* heap) {
  nvtxMemHeapHandle_t handle = next(domain, heap);
  if (!handle || !is_whole(heap) || heap->usage != NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR ||
      heap->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !heap->typeSpecificDesc) {
    return handle;
  }
  guarded([&] {
    add_heap(handle, text_of(heap->messageType, heap->message),
             range_of(*static_cast<const nvtxMemVirtualRangeDesc_t*>(heap->typeSpecificDesc)));
  });
  return handle;
}

template <void (*Release)(NvtxHandle)>
void on_heap_release(decltype(&nvtxMemHeapReset) next, Domain domain, nvtxMemHeapHandle_t heap) {
  guarded([&] { Release(heap); });
  next(domain, heap);
}

void on_regions(decltype(&nvtxMemRegionsRegister) next, Domain domain,
                const nvtxMemRegionsRegisterBatch_t* batch) {
  next(domain, batch);
  if (!is_whole(batch) || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const nvtxMemRegionHandle_t* handles = batch->regionHandleElementsOut;
  for_each_element<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionCount, batch->regionDescElementSize,
      [&](const auto& range, size_t index) {
        guarded(
            [&] { add_region(batch->heap, handles ? handles[index] : nullptr, range_of(range)); });
      });
}

void on_resize(decltype(&nvtxMemRegionsResize) next, Domain domain,
               const nvtxMemRegionsResizeBatch_t* batch) {
  next(domain, batch);
  if (!is_whole(batch) || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  for_each_element<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionDescCount, batch->regionDescElementSize,
      [](const auto& range, size_t) { guarded([&] { resize_region(range_of(range)); }); });
}

void on_regions_release(decltype(&nvtxMemRegionsUnregister) next, Domain domain,
                        const nvtxMemRegionsUnregisterBatch_t* batch) {
  const auto release = [&](const nvtxMemRegionRef_t& region, size_t) {
    if (batch->refType == NVTX_MEM_REGION_REF_TYPE_HANDLE) remove_region(region.handle);
    if (batch->refType == NVTX_MEM_REGION_REF_TYPE_POINTER) {
      remove_region_at(reinterpret_cast<uint64_t>(region.pointer));
    }
  };
  guarded([&] {
    if (!is_whole(batch)) return;
    for_each_element<nvtxMemRegionRef_t>(batch->refElements, batch->refCount, batch->refElementSize,
                                         release);
  });
  next(domain, batch);
}

void on_names(decltype(&nvtxMemRegionsName) next, Domain domain,
              const nvtxMemRegionsNameBatch_t* batch) {
  next(domain, batch);
  const auto name = [](const nvtxMemRegionNameDesc_t& each, size_t) {
    const bool by_handle = each.regionRefType == NVTX_MEM_REGION_REF_TYPE_HANDLE;
    name_block(by_handle ? address_of(each.region.handle)
                         : reinterpret_cast<uint64_t>(each.region.pointer),
               text_of(each.nameType, each.name));
  };
  guarded([&] {
    if (is_whole(batch))
      for_each_element<nvtxMemRegionNameDesc_t>(batch->regionElements, batch->regionCount,
                                                batch->regionElementSize, name);
  });
}

// The stand-ins.

uintptr_t new_handle() {
  static constinit std::atomic<uintptr_t> last = 0;
  return ++last;
}

void give_handles(Domain, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (!is_whole(batch) || !batch->regionHandleElementsOut) return;
  std::generate_n(batch->regionHandleElementsOut, batch->regionCount,
                  [] { return reinterpret_cast<nvtxMemRegionHandle_t>(new_handle()); });
}

constexpr auto kNewHeap = [](auto...) {
  return reinterpret_cast<nvtxMemHeapHandle_t>(new_handle());
};
constexpr auto kIgnore = [](auto...) {};

template <auto Handler>
void fill(intptr_t& slot, typename Hook<Handler>::Function stand_in) {
  constexpr intptr_t kDisabled = 1;  // and 0 for a slot that nobody has filled
  void* next = slot > kDisabled ? reinterpret_cast<void*>(slot) : reinterpret_cast<void*>(stand_in);
  if (void* wrapped = Hook<Handler>::wrap(next)) slot = reinterpret_cast<intptr_t>(wrapped);
}

}  // namespace

bool is_memory_extension(const void* module) {
  const auto* info = static_cast<const nvtxExtModuleInfo_t*>(module);
  return info && info->moduleId == NVTX_EXT_MODULEID_MEM && info->segmentsCount > 0 &&
         info->segments->slotCount > NVTX3EXT_CBID_nvtxMemRegionsUnregister;
}

int attach_to_memory_extension(void* module, void* other_tool) {
  auto* info = static_cast<nvtxExtModuleInfo_t*>(module);
  intptr_t* slots = info->segments->functionSlots;
  const auto other = reinterpret_cast<NvtxExtInitializeInjectionFunc_t>(other_tool);
  if (other && other(info) == 0) std::fill_n(slots, info->segments->slotCount, 0);
  fill<&on_heap>(slots[NVTX3EXT_CBID_nvtxMemHeapRegister], kNewHeap);
  fill<&on_heap_release<remove_heap>>(slots[NVTX3EXT_CBID_nvtxMemHeapUnregister], kIgnore);
  fill<&on_heap_release<empty_heap>>(slots[NVTX3EXT_CBID_nvtxMemHeapReset], kIgnore);
  fill<&on_regions>(slots[NVTX3EXT_CBID_nvtxMemRegionsRegister], give_handles);
  fill<&on_resize>(slots[NVTX3EXT_CBID_nvtxMemRegionsResize], kIgnore);
  fill<&on_regions_release>(slots[NVTX3EXT_CBID_nvtxMemRegionsUnregister], kIgnore);
  if (info->segments->slotCount > NVTX3EXT_CBID_nvtxMemRegionsName)
    fill<&on_names>(slots[NVTX3EXT_CBID_nvtxMemRegionsName], kIgnore);
  return 1;
}

}  // namespace vramtrace::pools

#else

namespace vramtrace::pools {

bool is_memory_extension(const void*) { return false; }
int attach_to_memory_extension(void*, void*) { return 0; }

}  // namespace vramtrace::pools

#endif
