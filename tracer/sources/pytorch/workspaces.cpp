#include "tracer/sources/pytorch/workspaces.h"

#include "tracer/core/loader.h"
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

std::set<uint32_t> stacks_of_workspaces(const WorkspaceMakers& makers) {
  std::set<uint32_t> stacks;
  for (const CodeRange maker : makers) {
    if (maker.size > 0) stacks.merge(stacks_through(maker));
  }
  return stacks;
}

}  // namespace vramtrace::pytorch
