#pragma once

#include "tracer/core/detour.h"

namespace vramtrace::devices {

// What to run for this call of dlsym, or null if it does not concern these sources.
void* stand_in_for_dlsym(const Call& call);

}  // namespace vramtrace::devices
