#include "tracer/sources/pytorch/workspaces.h"

#include <set>

#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pytorch {
namespace {

// The outermost of those in known_causes.json. Missing one only costs a search of the heap.
constexpr const char* kWorkspaceMakers[] = {"_ZN2at4cuda24getCurrentCUDABlasHandleEv",
                                            "_ZN2at4cuda22getCUDABlasLtWorkspaceEv"};

}  // namespace

std::vector<uint64_t> live_workspaces() {
  std::set<uint32_t> stacks;
  for (const char* name : kWorkspaceMakers) {
    if (const void* maker = find_hidden(name)) {
      stacks.merge(stacks_through({reinterpret_cast<uint64_t>(maker), size_of_function(maker)}));
    }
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
