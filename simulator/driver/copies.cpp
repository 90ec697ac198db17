// Copies and fills. Each is checked against the books, then carried out with the books unlocked.
#include "driver/copies.h"

#include <cstring>

#include "books/blocks.h"
#include "driver/work.h"

using namespace sim;

namespace {

// From this size on, the work is done so as to commit as little RAM as possible.
constexpr size_t kLarge = size_t{64} << 10;

struct Extent {
  size_t width, rows = 1, slices = 1;

  bool empty() const { return width == 0 || rows == 0 || slices == 0; }
};

struct Region {
  CUdeviceptr address;
  bool must_be_known;  // as against pageable host memory
  size_t pitch = 0, slice_pitch = 0;

  char* row(size_t y, size_t z = 0) const {
    return static_cast<char*>(to_pointer(address + y * pitch + z * slice_pitch));
  }
};

Region device(CUdeviceptr address, size_t pitch = 0) { return {address, true, pitch}; }
Region unified(CUdeviceptr address) { return {address, false}; }
Region host(const void* pointer) { return unified(to_address(pointer)); }

Region described(CUmemorytype type, const void* pointer, CUdeviceptr address, size_t x, size_t y,
                 size_t z, size_t pitch, size_t rows) {
  const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? to_address(pointer) : address;
  if (base == 0 || type == CU_MEMORYTYPE_ARRAY) return device(0);
  return {base + x + (y + z * rows) * pitch, type == CU_MEMORYTYPE_DEVICE, pitch, rows * pitch};
}

enum class Use { kRead, kWrite };

// Returns the block in which the region starts, if any.
const Block* check(const Region& region, const Extent& extent, Use use) {
  require(region.address != 0 && (extent.rows == 1 || region.pitch >= extent.width));
  Block* first = block_containing(region.address);
  require(first || !region.must_be_known);
  // A copy may run past a registered range into the pageable memory around it.
  if (!first || (first->kind == Kind::kRegistered && !region.must_be_known)) return first;

  const unsigned __int128 end =
      static_cast<unsigned __int128>(extent.rows - 1) * region.pitch +
      static_cast<unsigned __int128>(extent.slices - 1) * region.slice_pitch + region.address +
      extent.width;
  for (Block* block = first;;) {
    require(!block->mapped || (use == Use::kRead ? block->readers : block->writers) != 0);
    block->written |= use == Use::kWrite;
    if (end <= block->end()) return first;
    // Only adjacent mappings make one range.
    require(block->mapped);
    block = block_containing(block->end());
    require(block && block->mapped);
  }
}

// Most large tensors are untouched zeros at both ends, and reading those commits nothing.
void move_bytes(char* to, const char* from, size_t bytes) {
  if (bytes < kLarge || (to > from && to < from + bytes)) {
    std::memmove(to, from, bytes);
    return;
  }
  for (size_t done = 0; done < bytes; done += kLarge) {
    const size_t piece = std::min(kLarge, bytes - done);
    if (std::memcmp(to + done, from + done, piece) != 0)
      std::memmove(to + done, from + done, piece);
  }
}

// Frameworks read back one integer to size what depends on data. Only a large one can do harm.
void tell_if_stale_count(const Region& from, size_t bytes) {
  constexpr uint64_t kLeastHarmful = 1 << 20;
  if (!vramtrace_simulator_returned_stale_count_v1 || (bytes != 4 && bytes != 8)) return;
  uint64_t count = 0;
  std::memcpy(&count, from.row(0), bytes);
  if (count >= kLeastHarmful) vramtrace_simulator_returned_stale_count_v1(count);
}

CUresult copy_now(const Region& to, const Region& from, const Extent& extent) {
  bool may_be_a_result = false;
  const CUresult status = serve([&] {
    if (extent.empty()) return;
    const Block* source = check(from, extent, Use::kRead);
    const Block* target = check(to, extent, Use::kWrite);
    may_be_a_result = books().has_skipped_a_kernel && source && !source->on_host() &&
                      (!target || target->on_host());
  });
  if (may_be_a_result) tell_if_stale_count(from, extent.width * extent.rows * extent.slices);
  if (status != CUDA_SUCCESS || extent.empty()) return status;
  for (size_t z = 0; z < extent.slices; ++z) {
    for (size_t y = 0; y < extent.rows; ++y) move_bytes(to.row(y, z), from.row(y, z), extent.width);
  }
  return CUDA_SUCCESS;
}

template <class T>
CUresult fill_now(const Region& to, T value, size_t count, size_t rows) {
  const Extent extent{count * sizeof(T), rows};
  Kind kind{};
  const CUresult status = serve([&] {
    require(count <= SIZE_MAX / sizeof(T) && (to.address | to.pitch) % sizeof(T) == 0);
    if (extent.empty()) return;
    kind = check(to, extent, Use::kWrite)->kind;
  });
  if (status != CUDA_SUCCESS || extent.empty()) return status;
  for (size_t y = 0; y < rows; ++y) {
    if (value == 0 && kind != Kind::kRegistered && extent.width >= kLarge) {
      clear_and_decommit(to_address(to.row(y)), extent.width,
                         kind == Kind::kMapping ? Pages::kShared : Pages::kPrivate);
    } else {
      std::fill_n(reinterpret_cast<T*>(to.row(y)), count, value);
    }
  }
  return CUDA_SUCCESS;
}

CUresult copy(const Region& to, const Region& from, const Extent& extent, CUstream stream) {
  return submit(stream, CU_GRAPH_NODE_TYPE_MEMCPY, [=] { return copy_now(to, from, extent); });
}

template <class T>
CUresult fill(const Region& to, T value, size_t count, size_t rows, CUstream stream) {
  return submit(stream, CU_GRAPH_NODE_TYPE_MEMSET,
                [=] { return fill_now(to, value, count, rows); });
}

}  // namespace

Work sim::work_of(const CUDA_MEMCPY3D& p) {
  const Region to = described(p.dstMemoryType, p.dstHost, p.dstDevice, p.dstXInBytes, p.dstY,
                              p.dstZ, p.dstPitch, p.dstHeight);
  const Region from = described(p.srcMemoryType, p.srcHost, p.srcDevice, p.srcXInBytes, p.srcY,
                                p.srcZ, p.srcPitch, p.srcHeight);
  return [=] { return copy_now(to, from, {p.WidthInBytes, p.Height, p.Depth}); };
}

Work sim::work_of(const CUDA_MEMSET_NODE_PARAMS& p) {
  const auto fill_with = [&](auto value) -> Work {
    return [=] { return fill_now(device(p.dst, p.pitch), value, p.width, p.height); };
  };
  require(p.elementSize == 1 || p.elementSize == 2 || p.elementSize == 4);
  return p.elementSize == 1   ? fill_with(static_cast<uint8_t>(p.value))
         : p.elementSize == 2 ? fill_with(static_cast<uint16_t>(p.value))
                              : fill_with(p.value);
}

extern "C" {

// Defines a function and its Async form, which differ only in naming a stream.
#define WITH_ASYNC_FORM(name, async_name, work, ...)                 \
  CUresult async_name(__VA_ARGS__, CUstream stream) { return work; } \
  CUresult name(__VA_ARGS__) {                                       \
    CUstream stream = nullptr;                                       \
    return work;                                                     \
  }

WITH_ASYNC_FORM(cuMemcpy, cuMemcpyAsync, copy(unified(to), unified(from), {bytes}, stream),
                CUdeviceptr to, CUdeviceptr from, size_t bytes)
WITH_ASYNC_FORM(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
                copy(device(to), host(from), {bytes}, stream), CUdeviceptr to, const void* from,
                size_t bytes)
WITH_ASYNC_FORM(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2,
                copy(host(to), device(from), {bytes}, stream), void* to, CUdeviceptr from,
                size_t bytes)
WITH_ASYNC_FORM(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
                copy(device(to), device(from), {bytes}, stream), CUdeviceptr to, CUdeviceptr from,
                size_t bytes)
WITH_ASYNC_FORM(cuMemcpyPeer, cuMemcpyPeerAsync, copy(device(to), device(from), {bytes}, stream),
                CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes)

#define FILLS(bits)                                                                                \
  WITH_ASYNC_FORM(cuMemsetD##bits##_v2, cuMemsetD##bits##Async,                                    \
                  fill(device(to), value, count, 1, stream), CUdeviceptr to, uint##bits##_t value, \
                  size_t count)                                                                    \
  WITH_ASYNC_FORM(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                                \
                  fill(device(to, pitch), value, count, rows, stream), CUdeviceptr to,             \
                  size_t pitch, uint##bits##_t value, size_t count, size_t rows)
FILLS(8)
FILLS(16)
FILLS(32)

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* p, CUstream stream) {
  if (!p) return CUDA_ERROR_INVALID_VALUE;
  return copy(described(p->dstMemoryType, p->dstHost, p->dstDevice, p->dstXInBytes, p->dstY, 0,
                        p->dstPitch, 0),
              described(p->srcMemoryType, p->srcHost, p->srcDevice, p->srcXInBytes, p->srcY, 0,
                        p->srcPitch, 0),
              {p->WidthInBytes, p->Height}, stream);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* p, CUstream stream) {
  return p ? submit(stream, CU_GRAPH_NODE_TYPE_MEMCPY, work_of(*p)) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* p) { return cuMemcpy2DAsync_v2(p, nullptr); }
CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* p) { return cuMemcpy2DAsync_v2(p, nullptr); }
CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* p) { return cuMemcpy3DAsync_v2(p, nullptr); }

}  // extern "C"
