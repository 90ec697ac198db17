// This library as a layer of OpenCL's loader, which is where calls pass however a program links it.
#pragma once

namespace vramtrace::opencl {

inline constexpr char kLayersVariable[] = "OPENCL_LAYERS";

// The user's layers, and then ours.
const char* answer_getenv(const char* variable);

// A layer's two entry points are not exported, as they would displace those of the user's layers.
void* answer_dlsym(void* library, const char* name);

bool is_attached();

}  // namespace vramtrace::opencl
