// How a live block is referred to.
#pragma once

#include <cstdint>

namespace vramtrace {

// The sets within which live addresses are distinct.
enum class Space : uint32_t {
  kCudaMemory,
  kPytorchBlocks,
  kCudaPhysicalMemory,
  kCudaArrays,
  kCudaArrayMappings,
  kCudaContexts,
  kCudaEvents,
  kCudaGraphs,
  kCudaImports,
  kCudaModules,
  kCudaPools,
  kCudaStreams,
};

struct Name {
  Space space;
  uint64_t address;

  bool operator==(const Name&) const = default;
};

}  // namespace vramtrace
