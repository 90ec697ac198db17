#include "tracer/sources/cuda/graphs.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "tracer/core/guard.h"
#include "tracer/sources/cuda/driver.h"
#include "tracer/sources/cuda/graph_order.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::cuda {
namespace {

struct MemoryNode {
  CUdeviceptr address;
  uint64_t bytes = 0;
  uint32_t pool = 0;  // 0 for a node that frees
};

struct Graphs {
  std::mutex mutex;
  std::map<CUgraphExec, std::vector<MemoryNode>> memory_nodes;
};

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  driver().node_type(node, &type);
  return type;
}

bool is_free_node(CUgraphNode node) { return type_of(node) == CU_GRAPH_NODE_TYPE_MEM_FREE; }

// In an order in which a launch could run them.
void add_memory_nodes(CUgraph graph, std::vector<MemoryNode>& into) {
  size_t count = 0;
  CUresult result = driver().graph_nodes(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) result = driver().graph_nodes(graph, nodes.data(), &count);
  const auto may_free = [](CUgraphNode node) {
    return is_free_node(node) || type_of(node) == CU_GRAPH_NODE_TYPE_GRAPH;
  };
  if (result == CUDA_SUCCESS && std::ranges::any_of(nodes, may_free))
    result = sort_by_edges(graph, nodes, is_free_node);

  for (size_t index = 0; index < nodes.size() && result == CUDA_SUCCESS; ++index) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    result = driver().node_type(nodes[index], &type);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      CUDA_MEM_ALLOC_NODE_PARAMS node{};
      result = driver().allocation_node(nodes[index], &node);
      const uint32_t pool = pool_for(kAsyncDeviceMemory, {node.poolProps.location.id});
      into.push_back({node.dptr, node.bytesize, pool});
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      result = driver().free_node(nodes[index], &into.emplace_back().address);
    } else if (CUgraph child = nullptr;
               type == CU_GRAPH_NODE_TYPE_GRAPH &&
               driver().child_graph(nodes[index], &child) == CUDA_SUCCESS) {
      add_memory_nodes(child, into);
    }
  }
  if (result != CUDA_SUCCESS) {
    into.clear();
    recorder().gap("unread-graph",
                   "The driver would not show a graph's nodes, so any memory that "
                   "the graph allocates was not seen.");
  }
}

}  // namespace

void read_memory_nodes(CUgraphExec executable, CUgraph graph) {
  guarded([&] {
    std::vector<MemoryNode> nodes;
    add_memory_nodes(graph, nodes);
    auto& graphs = per_process<Graphs>();
    const std::lock_guard lock(graphs.mutex);
    graphs.memory_nodes.erase(executable);  // of a destroyed graph with the same handle
    if (!nodes.empty()) graphs.memory_nodes[executable] = std::move(nodes);
  });
}

void record_launch(CUgraphExec executable, uint64_t start) {
  guarded([&] {
    auto& graphs = per_process<Graphs>();
    std::unique_lock lock(graphs.mutex);
    if (!graphs.memory_nodes.contains(executable)) return;
    const std::vector<MemoryNode> nodes = graphs.memory_nodes[executable];
    lock.unlock();

    const StackIds stacks = capture_stacks();
    // A launch can only succeed over its own earlier blocks by freeing them (AUTO_FREE_ON_LAUNCH).
    for (const MemoryNode& node : nodes) {
      if (node.pool == 0) continue;
      recorder().free({{Space::kCudaMemory, node.address}, 0, true});
      cupti::tell_of_call(node.address, true, start);
    }
    for (const MemoryNode& node : nodes) {
      if (node.pool != 0) {
        recorder().allocation(node.pool, node.address, node.bytes, stacks);
      } else {
        recorder().free({{Space::kCudaMemory, node.address}});
      }
      cupti::tell_of_call(node.address, node.pool == 0, start);
    }
  });
}

}  // namespace vramtrace::cuda
