#include "tracer/sources/cuda/graph_order.h"

#include <deque>
#include <map>

#include "tracer/core/loader.h"
#include "tracer/sources/cuda/driver.h"

namespace vramtrace::cuda {
namespace {

// From CUDA 12.3 on an edge can carry data, and the older function then refuses.
CUresult list_edges(CUgraph graph, std::vector<CUgraphNode>& from, std::vector<CUgraphNode>& to) {
  using WithData = CUresult (*)(CUgraph, CUgraphNode*, CUgraphNode*, uint64_t*, size_t*);
  const auto with_data = reinterpret_cast<WithData>(find_hidden("cuGraphGetEdges_v2"));
  size_t count = 0;
  const CUresult result = with_data ? with_data(graph, nullptr, nullptr, nullptr, &count)
                                    : driver().graph_edges(graph, nullptr, nullptr, &count);
  if (result != CUDA_SUCCESS || count == 0) return result;
  from.resize(count);
  to.resize(count);
  std::vector<uint64_t> data(count);
  return with_data ? with_data(graph, from.data(), to.data(), data.data(), &count)
                   : driver().graph_edges(graph, from.data(), to.data(), &count);
}

}  // namespace

CUresult sort_by_edges(CUgraph graph, std::vector<CUgraphNode>& nodes,
                       const std::function<bool(CUgraphNode)>& can_wait) {
  std::vector<CUgraphNode> from, to;
  const CUresult result = list_edges(graph, from, to);
  std::map<CUgraphNode, std::vector<CUgraphNode>> dependents;
  std::map<CUgraphNode, size_t> unmet;
  for (size_t edge = 0; edge < from.size(); ++edge) {
    dependents[from[edge]].push_back(to[edge]);
    ++unmet[to[edge]];
  }

  std::deque<CUgraphNode> ready;
  const auto offer = [&](CUgraphNode node) {
    if (unmet[node] == 0) can_wait(node) ? ready.push_back(node) : ready.push_front(node);
  };
  for (CUgraphNode node : nodes) offer(node);
  for (nodes.clear(); !ready.empty();) {
    nodes.push_back(ready.front());
    ready.pop_front();
    for (CUgraphNode dependent : dependents[nodes.back()]) {
      --unmet[dependent];
      offer(dependent);
    }
  }
  return result;
}

}  // namespace vramtrace::cuda
