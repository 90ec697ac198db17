// This library as a layer of OpenCL's loader, which is where calls pass however a program links it.
#pragma once

namespace vramtrace::opencl {

inline constexpr char kLayersVariable[] = "OPENCL_LAYERS";

// The user's layers, and then ours.
const char* answer_getenv(const char* variable);

void* entry_point(const char* name);  // null if a layer has none of that name

bool is_attached();

}  // namespace vramtrace::opencl
