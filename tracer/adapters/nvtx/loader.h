// Tells NVTX's two loaders apart. Both read the same variable, and neither has a symbol.
#pragma once

namespace vramtrace::nvtx {

// Whether the code around this address refers to the name of the entry point for extensions.
bool is_extension_loader(const void* code);

}  // namespace vramtrace::nvtx
