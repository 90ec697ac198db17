// The driver lists a graph's nodes in no promised order, and reuses addresses along its edges.
#pragma once

#include <cuda.h>

#include <functional>
#include <vector>

namespace vramtrace::cuda {

// Puts each node after those that it depends on. Where the edges leave a choice, the nodes that can
// wait do. Call it only from `guarded` work.
CUresult sort_by_edges(CUgraph graph, std::vector<CUgraphNode>& nodes,
                       const std::function<bool(CUgraphNode)>& can_wait);

}  // namespace vramtrace::cuda
