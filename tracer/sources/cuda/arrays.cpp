#include "tracer/sources/cuda/arrays.h"

#include <array>
#include <map>
#include <mutex>

#include "tracer/core/guard.h"

namespace vramtrace::cuda {
namespace {

// A box within one level of one layer, or within a layer's mip tail.
struct Region {
  std::array<uint64_t, 2> level_and_layer{};
  std::array<uint64_t, 3> start{};
  std::array<uint64_t, 3> end{};

  [[nodiscard]] bool covers(const Region& other) const {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (other.start[axis] < start[axis] || other.end[axis] > end[axis]) return false;
    }
    return level_and_layer == other.level_and_layer;
  }
};

Region region_of(const CUarrayMapInfo& operation) {
  if (operation.subresourceType == CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL) {
    const auto& tail = operation.subresource.miptail;
    return {{UINT64_MAX, tail.layer}, {tail.offset}, {tail.offset + tail.size}};
  }
  const auto& box = operation.subresource.sparseLevel;
  return {{box.level, box.layer},
          {box.offsetX, box.offsetY, box.offsetZ},
          {box.offsetX + box.extentWidth, box.offsetY + box.extentHeight,
           box.offsetZ + box.extentDepth}};
}

struct UnbackedArray {
  uint64_t owner = 0;
  bool mapped_whole = false;  // a deferred array, whose operations have no region
  std::map<uint64_t, Region> mappings;
};

struct UnbackedArrays {
  std::mutex mutex;
  std::map<uint64_t, UnbackedArray> by_handle;
  uint64_t last_mapping = 0;
};

void release_mapping(uint64_t id) { recorder().free({{Space::kCudaArrayMappings, id}, 0, true}); }

}  // namespace

void record_array(const Acquiring& call, Handle array, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                  unsigned mipmap_levels) {
  if (!(shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))) {
    return call.made(kArray, array, array_bytes(shape, mipmap_levels));
  }
  call.made(kUnbackedArray, array);
  guarded([&] {
    const UnbackedArray made{current_place().owner,
                             (shape.Flags & CUDA_ARRAY3D_DEFERRED_MAPPING) != 0};
    auto& arrays = per_process<UnbackedArrays>();
    const std::lock_guard lock(arrays.mutex);
    arrays.by_handle[array.value] = made;
  });
}

void record_array_mappings(std::span<const CUarrayMapInfo> operations) {
  guarded([&] {
    recorder().open();
    auto& arrays = per_process<UnbackedArrays>();
    const std::lock_guard lock(arrays.mutex);
    for (const CUarrayMapInfo& operation : operations) {
      UnbackedArray& array = arrays.by_handle[Handle(operation.resource.array).value];
      const Region region = array.mapped_whole ? Region{} : region_of(operation);
      std::erase_if(array.mappings, [&](const auto& mapping) {
        if (region.covers(mapping.second)) release_mapping(mapping.first);
        return region.covers(mapping.second);
      });
      if (operation.memOperationType != CU_MEM_OPERATION_TYPE_MAP) continue;
      array.mappings[++arrays.last_mapping] = region;
      recorder().alias({Space::kCudaArrayMappings, arrays.last_mapping}, 0,
                       {kPhysicalMemory.space, operation.memHandle.memHandle}, array.owner);
    }
  });
}

void release_array_mappings(Handle array) {
  guarded([&] {
    auto& arrays = per_process<UnbackedArrays>();
    const std::lock_guard lock(arrays.mutex);
    if (const auto node = arrays.by_handle.extract(array.value)) {
      for (const auto& [id, region] : node.mapped().mappings) release_mapping(id);
    }
  });
}

}  // namespace vramtrace::cuda
