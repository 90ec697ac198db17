#include "tracer/sources/pytorch/workspaces.h"

#include <set>

#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pytorch {
namespace {

CodeRange code_of(const char* name) {
  const void* function = find_hidden(name);
  if (!function) return {};
  return {reinterpret_cast<uint64_t>(function), size_of_function(function)};
}

}  // namespace

// The outermost of those in known_causes.json. Missing one only costs a search of the heap.
WorkspaceMakers find_workspace_makers() {
  return {code_of("_ZN2at4cuda24getCurrentCUDABlasHandleEv"),
          code_of("_ZN2at4cuda22getCUDABlasLtWorkspaceEv")};
}

std::vector<uint64_t> live_workspaces(const WorkspaceMakers& makers) {
  std::set<uint32_t> stacks;
  for (const CodeRange maker : makers) {
    if (maker.size > 0) stacks.merge(stacks_through(maker));
  }
  std::vector<uint64_t> addresses;
  for (const LiveBlocks::Block& block : recorder().live_blocks()) {
    if (block.name.space == Space::kPytorchBlocks && stacks.contains(block.native_stack)) {
      addresses.push_back(block.name.address);
    }
  }
  return addresses;
}

}  // namespace vramtrace::pytorch
