#include "questions.h"

#include <cuda.h>

#include <array>

#include "probe.h"

int ask_about_holes() {
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr range = 0;
  TRY(cuMemAddressReserve(&range, 3 * kSize, 0, 0, 0));
  TRY(cuMemCreate(&handle, kSize, &properties, 0));
  TRY(cuMemMap(range + kSize, kSize, 0, handle, 0));
  TRY(cuMemRelease(handle));
  const bool accepted = cuMemUnmap(range, 3 * kSize) == CUDA_SUCCESS;
  const bool was_left =
      cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(range + kSize)) == CUDA_SUCCESS;
  printf("? cuMemUnmap over a range with holes is %s, and %s the mapping inside it.\n",
         accepted ? "accepted" : "refused", was_left ? "leaves" : "removes");
  if (was_left) {
    TRY(cuMemRelease(handle));
    TRY(cuMemUnmap(range + kSize, kSize));
  }
  return cuMemAddressFree(range, 3 * kSize);
}

int ask_about_nodes() {
  CUDA_MEM_ALLOC_NODE_PARAMS first{.poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED}};
  first.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  first.bytesize = kSize;
  CUDA_MEM_ALLOC_NODE_PARAMS second = first;
  CUgraph graph = nullptr;
  std::array<CUgraphNode, 3> added{}, listed{};
  size_t count = listed.size();
  TRY(cuGraphCreate(&graph, 0));
  TRY(cuGraphAddMemAllocNode(added.data(), graph, nullptr, 0, &first));
  TRY(cuGraphAddMemFreeNode(&added[1], graph, added.data(), 1, first.dptr));
  TRY(cuGraphAddMemAllocNode(&added[2], graph, &added[1], 1, &second));
  TRY(cuGraphGetNodes(graph, listed.data(), &count));
  printf("? A graph's nodes are listed %s, and an address that one frees is %s by the next.\n",
         listed == added ? "in the order of their making" : "in another order",
         first.dptr == second.dptr ? "reused" : "not reused");
  return cuGraphDestroy(graph);
}
