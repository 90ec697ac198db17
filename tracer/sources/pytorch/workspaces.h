// cuBLAS's workspaces, which PyTorch keeps in its pool. They are often all that a clean test suite
// leaves, and no tensor leads to one.
#pragma once

#include <cstdint>
#include <vector>

namespace vramtrace::pytorch {

// The addresses of the live ones that we recognise.
std::vector<uint64_t> live_workspaces();

}  // namespace vramtrace::pytorch
