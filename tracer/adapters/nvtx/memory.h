// Attaches to NVTX's memory extension, in front of any other tool.
#pragma once

namespace vramtrace::pools {

// Whether this nvtxExtModuleInfo_t is the memory extension's. Never, if the NVTX headers that we
// were built with lack it.
bool is_memory_extension(const void* module);

// `other_tool` is its InitializeInjectionNvtxExtension, or null.
int attach_to_memory_extension(void* module, void* other_tool);

}  // namespace vramtrace::pools
