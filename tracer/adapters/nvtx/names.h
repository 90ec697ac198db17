// The names of NVTX ranges, as UTF-8, from each form that they come in.
#pragma once

#define NVTX_NO_IMPL  // only the types
#include <nvtx3/nvToolsExt.h>

#include <string>

namespace vramtrace::nvtx {

std::string name_of(const char* text);
std::string name_of(const wchar_t* text);
std::string name_of(const nvtxEventAttributes_t* attributes);

// From now on, in forked children too, attributes that carry `handle` have this name.
void register_name(nvtxStringHandle_t handle, std::string name);

}  // namespace vramtrace::nvtx
