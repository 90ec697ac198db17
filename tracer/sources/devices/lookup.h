// How the loaders come to load this library as one of their plug-ins.
#pragma once

#include <string>

#include "tracer/core/detour.h"

namespace vramtrace::devices {

// What to run for this call of dlsym, or null if it does not concern these sources.
void* stand_in_for_dlsym(const Call& call);

std::string our_path();

// An answer for getenv: `list`, which may be null, with `item` at its end unless it is there.
const char* list_with(const char* list, char separator, const std::string& item);

}  // namespace vramtrace::devices
