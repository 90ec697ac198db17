#include "books/graphs.h"

#include "books/captures.h"
#include "books/contexts.h"
#include "driver/entry.h"

using namespace sim;

namespace {

// Fills a caller's array of `capacity` entries, with nulls after the last node.
void list_nodes(CUgraphNode* destination, size_t capacity, const Nodes& nodes) {
  for (size_t i = 0; i < capacity; ++i) destination[i] = i < nodes.size() ? nodes[i] : nullptr;
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return serve([&] {
    require(graph && flags == 0);
    *graph = create_graph();
  });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph original) {
  return serve([&] {
    require(clone);
    *clone = clone_graph(books().graphs.at(original));
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve([&] {
    for (const Capture& capture : books().captures) {
      require(capture.graph != graph, CUDA_ERROR_ILLEGAL_STATE);
    }
    destroy_graph(graph);
  });
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                size_t count) {
  return serve([&] {
    require(count == 0 || (from && to));
    for (size_t i = 0; i < count; ++i) add_dependency(books().graphs.at(graph), from[i], to[i]);
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* destination, size_t* count) {
  return serve([&] {
    require(count);
    Nodes nodes = books().graphs.at(graph).nodes;
    if (books().is_contrary) std::ranges::reverse(nodes);
    if (destination) list_nodes(destination, *count, nodes);
    *count = destination ? std::min(*count, nodes.size()) : nodes.size();
  });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  return serve([&] {
    require(count && !from == !to);
    Nodes tails, heads;
    for (CUgraphNode node : books().graphs.at(graph).nodes) {
      for (CUgraphNode dependency : books().nodes.at(node).dependencies) {
        tails.push_back(dependency);
        heads.push_back(node);
      }
    }
    if (from) list_nodes(from, *count, tails);
    if (to) list_nodes(to, *count, heads);
    *count = from ? std::min(*count, tails.size()) : tails.size();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph,
                                     unsigned long long flags) {
  constexpr cuuint64_t kExclusive =
      CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
  constexpr cuuint64_t kKnownFlags = kExclusive | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
  return serve([&] {
    require(instance && (flags & ~kKnownFlags) == 0 && (flags & kExclusive) != kExclusive);
    *instance = instantiate(books().graphs.at(graph), current_context(), flags);
  });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* instance, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  if (!parameters) return CUDA_ERROR_INVALID_VALUE;
  const CUresult status = cuGraphInstantiateWithFlags(
      instance, graph, parameters->flags & ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD});
  parameters->hErrNode_out = nullptr;
  parameters->result_out =
      status == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
  return status;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec instance, CUgraph graph,
                              CUgraphExecUpdateResultInfo* outcome) {
  return serve([&] {
    require(outcome);
    *outcome = {CU_GRAPH_EXEC_UPDATE_ERROR};
    *outcome = update(books().graph_execs.at(instance), books().graphs.at(graph));
    require(outcome->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  });
}

CUresult cuGraphExecGetFlags(CUgraphExec instance, cuuint64_t* flags) {
  return serve([&] { answer(flags, books().graph_execs.at(instance).flags); });
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  return serve([&] { books().graph_execs.remove(instance); });
}

CUresult cuGraphUpload(CUgraphExec instance, CUstream stream) {
  return serve([&] {
    books().graph_execs.at(instance);
    refuse_if_captured(stream_at(stream));
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  std::shared_ptr<const std::vector<Step>> steps;
  CUresult status = serve([&] {
    const GraphExec& instance = books().graph_execs.at(handle);
    refuse_if_captured(stream_at(stream));
    prepare_launch(instance);
    steps = instance.steps;
  });
  for (size_t i = 0; status == CUDA_SUCCESS && i < steps->size(); ++i) {
    const Step& step = (*steps)[i];
    if (step.work) step.work();
    if (step.allocation) status = serve([&] { run_memory_step(step); });
  }
  // If the instance was destroyed meanwhile, dropping its steps changes the books.
  serve([&] { steps.reset(); });
  return status;
}

// Other ABIs of the functions above. Every edge is of the default kind, which is all zeros.

CUresult cuGraphInstantiate_v2(CUgraphExec* instance, CUgraph graph, CUgraphNode*, char*, size_t) {
  return cuGraphInstantiateWithFlags(instance, graph, 0);
}
CUresult cuGraphInstantiate(CUgraphExec* instance, CUgraph graph, CUgraphNode*, char*, size_t) {
  return cuGraphInstantiateWithFlags(instance, graph, 0);
}
CUresult cuGraphExecUpdate(CUgraphExec instance, CUgraph graph, CUgraphNode* node_at_fault,
                           CUgraphExecUpdateResult* result) {
  CUgraphExecUpdateResultInfo outcome{};
  const CUresult status = cuGraphExecUpdate_v2(instance, graph, &outcome);
  if (node_at_fault) *node_at_fault = outcome.errorNode;
  if (result) *result = outcome.result;
  return status;
}
#if CUDA_VERSION >= 12030
CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData*, size_t count) {
  return cuGraphAddDependencies(graph, from, to, count);
}
CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to,
                            CUgraphEdgeData* edges, size_t* count) {
  if (edges && !from) return CUDA_ERROR_INVALID_VALUE;
  const CUresult status = cuGraphGetEdges(graph, from, to, count);
  if (edges && status == CUDA_SUCCESS) std::fill_n(edges, *count, CUgraphEdgeData{});
  return status;
}
#endif

}  // extern "C"
