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

// A space for each key. A pool inside another needs its own, as their blocks can share an address.
Space space_for(std::string_view key);

// Memory that CUDA does not know, such as malloc's, is left out.
void handed_out(const AnnouncingPool& pool, uint64_t address, uint64_t bytes);
void taken_back(Name name);

}  // namespace vramtrace::pools
