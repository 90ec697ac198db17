// cuBLAS's workspaces, in PyTorch's pool and in its handles. They are often all that a clean test
// suite leaves, and no tensor leads to one.
#pragma once

#include <array>
#include <cstdint>
#include <set>

#include "tracer/stacks/frame_rule.h"

namespace vramtrace::pytorch {

// The code of the functions that make them. Each is empty unless it is loaded.
using WorkspaceMakers = std::array<CodeRange, 2>;

// Asks the loader.
WorkspaceMakers find_workspace_makers();

// The native stacks that have made any.
std::set<uint32_t> stacks_of_workspaces(const WorkspaceMakers& makers);

}  // namespace vramtrace::pytorch
