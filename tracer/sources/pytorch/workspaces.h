// cuBLAS's workspaces, which PyTorch keeps in its pool. They are often all that a clean test suite
// leaves, and no tensor leads to one.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tracer/stacks/frame_rule.h"

namespace vramtrace::pytorch {

// The code of the functions that make them. Each is empty unless it is loaded.
using WorkspaceMakers = std::array<CodeRange, 2>;

// Asks the loader.
WorkspaceMakers find_workspace_makers();

// The addresses of the live ones.
std::vector<uint64_t> live_workspaces(const WorkspaceMakers& makers);

}  // namespace vramtrace::pytorch
