// The blocks of pools that announce them. Call these only from `guarded` work, holding no lock.
#pragma once

#include <cstdint>
#include <string_view>

#include "tracer/core/recorder.h"

namespace vramtrace::pools {

struct AnnouncingPool {
  std::string_view source;
  Space space;
  field::Layer layer = field::Layer::LAYER_APPLICATION;
};

// Between a framework's layer and an application's, for a pool that can draw on a framework's.
inline constexpr auto kLibraryLayer = static_cast<field::Layer>(25);

// A space for each key. A pool inside another needs its own, as their blocks can share an address.
Space space_for(std::string_view key);

// A pool can have blocks on several devices, and in pinned memory.
struct Part {
  uint32_t id = 0;  // 0 for memory that CUDA does not know, such as malloc's
  uint32_t device = 0;
};
Part part_at(const AnnouncingPool& pool, uint64_t address);
Part part_on(const AnnouncingPool& pool, uint32_t device);

// Memory that CUDA does not know is left out.
void handed_out(const AnnouncingPool& pool, uint64_t address, uint64_t bytes);
void taken_back(Name name);

}  // namespace vramtrace::pools
