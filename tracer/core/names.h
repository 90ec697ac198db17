// How a live block is referred to.
#pragma once

#include <cstddef>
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
  kExportedDescriptors,
  kBfcBlocks,
  kRmmBuffers,
  kPytorchPinnedBlocks,
  kPytorchStrandedBlocks,
  kCupyPinnedBlocks,
  kNumbaBlocks,
};

// Those from here on belong to the pools that a program announces.
inline constexpr uint32_t kFirstSpaceMadeAtRunTime = 100;

struct Name {
  Space space;
  uint64_t address;

  bool operator==(const Name&) const = default;
};

// For tables that take a hash's low bits, which aligned addresses share.
struct AddressHash {
  size_t operator()(uint64_t address) const noexcept { return address * 0x9e3779b97f4a7c15 >> 32; }
  size_t operator()(const void* address) const noexcept {
    return (*this)(reinterpret_cast<uint64_t>(address));
  }
  size_t operator()(Name name) const noexcept { return (*this)(name.address); }
};

}  // namespace vramtrace
