// The heaps and regions of NVTX's memory extension. Call these only from `guarded` work.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramtrace::pools {

using NvtxHandle = const void*;

struct Range {
  uint64_t address;
  uint64_t bytes;
};

void add_heap(NvtxHandle heap, std::string_view name, Range range);
void empty_heap(NvtxHandle heap);  // null for every heap
void remove_heap(NvtxHandle heap);

// A region outside the heaps that were added is ignored. Its handle may be null.
void add_region(NvtxHandle heap, NvtxHandle region, Range range);
void remove_region(NvtxHandle region);
// Where heaps nest, an address means the innermost region that starts there.
void remove_region_at(uint64_t address);
void resize_region(Range range);

uint64_t address_of(NvtxHandle region);  // 0 if it is unknown
// Any block, and not only a region.
void name_block(uint64_t address, std::string_view name);

}  // namespace vramtrace::pools
