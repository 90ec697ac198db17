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
  kCupyBlocks,
  kOpenclBuffers,
  kOpenclMemory,
  kOpenclObjects,
  kSyclMemory,
  kSyclBuffers,
  kLevelZeroMemory,
  kLevelZeroObjects,
};

// Those from here on belong to the pools that a program announces.
inline constexpr uint32_t kFirstSpaceMadeAtRunTime = 100;

struct Name {
  Space space;
  uint64_t address;

  bool operator==(const Name&) const = default;
};

}  // namespace vramtrace
