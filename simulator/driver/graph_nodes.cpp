// Adding a graph's nodes, and reading and changing their parameters.
#include <array>

#include "books/graphs.h"
#include "driver/copies.h"
#include "driver/entry.h"

using namespace sim;

namespace {

// `add(graph, dependencies)` makes the node.
template <class Add>
CUresult serve_new_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                        size_t count, Add add) {
  return serve([&] {
    require(node && (dependencies || count == 0));
    *node = add(books().graphs.at(graph), Nodes(dependencies, dependencies + count));
  });
}

Step step_of(const CUDA_MEMCPY3D& copy) { return {CU_GRAPH_NODE_TYPE_MEMCPY, work_of(copy)}; }

Step step_of(const CUDA_MEMSET_NODE_PARAMS& fill) {
  return {CU_GRAPH_NODE_TYPE_MEMSET, work_of(fill)};
}

Step step_of(const CUDA_HOST_NODE_PARAMS& call) {
  require(call.fn);
  return {CU_GRAPH_NODE_TYPE_HOST, [call] { call.fn(call.userData); }};
}

Step step_of(const CUDA_KERNEL_NODE_PARAMS_v1& launch) {
  require(launch.func);
  books().has_skipped_a_kernel = true;
  return {.type = CU_GRAPH_NODE_TYPE_KERNEL, .launch = launch};
}

Step step_of(const CUDA_KERNEL_NODE_PARAMS_v2& p) {
  return step_of(CUDA_KERNEL_NODE_PARAMS_v1{p.func ? p.func : reinterpret_cast<CUfunction>(p.kern),
                                            p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX,
                                            p.blockDimY, p.blockDimZ, p.sharedMemBytes});
}

template <class Parameters>
Step step_at(const Parameters* parameters) {
  require(parameters);
  return step_of(*parameters);
}

// Every argument reads as zeros.
template <class Parameters>
CUresult serve_launch_of(CUgraphNode node, Parameters* parameters) {
  static std::array<char, 4096> zeros;
  static std::array<void*, 1024> arguments;
  return serve([&] {
    const Step& step = books().nodes.at(node).step;
    require(step.type == CU_GRAPH_NODE_TYPE_KERNEL);
    const CUDA_KERNEL_NODE_PARAMS_v1& p = step.launch;
    if (!arguments[0]) arguments.fill(zeros.data());
    answer(parameters, Parameters{p.func, p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX,
                                  p.blockDimY, p.blockDimZ, p.sharedMemBytes, arguments.data()});
  });
}

const GraphAllocation& allocation_of(CUgraphNode node, CUgraphNodeType type) {
  const Step& step = books().nodes.at(node).step;
  require(step.type == type);
  return *step.allocation;
}

#if CUDA_VERSION >= 12020
Step step_of(const CUgraphNodeParams& node) {
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_MEMCPY: return step_of(node.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      const auto& p = node.memset;
      return step_of(
          CUDA_MEMSET_NODE_PARAMS{p.dst, p.pitch, p.value, p.elementSize, p.width, p.height});
    }
    case CU_GRAPH_NODE_TYPE_HOST:
      return step_of(CUDA_HOST_NODE_PARAMS{node.host.fn, node.host.userData});
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_KERNEL: return {node.type};
    default: throw Refusal{CUDA_ERROR_NOT_SUPPORTED};
  }
}

CUgraphNode add_described_node(Graph& graph, const Nodes& dependencies, CUgraphNodeParams* params) {
  require(params);
  if (params->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
    return add_free_node(graph, dependencies, params->free.dptr);
  if (params->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC)
    return add_node(graph, dependencies, step_of(*params));
  auto& alloc = params->alloc;
  CUDA_MEM_ALLOC_NODE_PARAMS same{alloc.poolProps, alloc.accessDescs, alloc.accessDescCount,
                                  alloc.bytesize};
  CUgraphNode node = add_allocation_node(graph, dependencies, same);
  alloc.dptr = same.dptr;
  return node;
}
#endif

}  // namespace

extern "C" {

// A kind of node that does work. `...` is a last parameter that two of the functions have.
#define WORK_NODE(kind, abi, Parameters, ...)                                                     \
  CUresult cuGraphAdd##kind##Node##abi(CUgraphNode* node, CUgraph graph,                          \
                                       const CUgraphNode* dependencies, size_t count,             \
                                       const Parameters* parameters __VA_OPT__(, ) __VA_ARGS__) { \
    return serve_new_node(node, graph, dependencies, count, [&](Graph& to, const Nodes& after) {  \
      return add_node(to, after, step_at(parameters));                                            \
    });                                                                                           \
  }                                                                                               \
  CUresult cuGraph##kind##NodeSetParams##abi(CUgraphNode node, const Parameters* parameters) {    \
    return serve([&] {                                                                            \
      const Step step = step_at(parameters);                                                      \
      require(books().nodes.at(node).step.type == step.type);                                     \
      books().nodes.at(node).step = step;                                                         \
    });                                                                                           \
  }                                                                                               \
  CUresult cuGraphExec##kind##NodeSetParams##abi(CUgraphExec instance, CUgraphNode node,          \
                                                 const Parameters* parameters __VA_OPT__(, )      \
                                                     __VA_ARGS__) {                               \
    return serve(                                                                                 \
        [&] { replace_step(books().graph_execs.at(instance), node, step_at(parameters)); });      \
  }
WORK_NODE(Kernel, , CUDA_KERNEL_NODE_PARAMS_v1)
WORK_NODE(Kernel, _v2, CUDA_KERNEL_NODE_PARAMS_v2)
WORK_NODE(Memcpy, , CUDA_MEMCPY3D, CUcontext)
WORK_NODE(Memset, , CUDA_MEMSET_NODE_PARAMS, CUcontext)
WORK_NODE(Host, , CUDA_HOST_NODE_PARAMS)

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return serve_launch_of(node, parameters);
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
  return serve_launch_of(node, parameters);
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                             size_t count) {
  return serve_new_node(node, graph, dependencies, count, [](Graph& to, const Nodes& after) {
    return add_node(to, after, {CU_GRAPH_NODE_TYPE_EMPTY});
  });
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return serve_new_node(node, graph, dependencies, count, [&](Graph& to, const Nodes& after) {
    require(parameters);
    return add_allocation_node(to, after, *parameters);
  });
}

CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                               size_t count, CUdeviceptr address) {
  return serve_new_node(node, graph, dependencies, count, [&](Graph& to, const Nodes& after) {
    return add_free_node(to, after, address);
  });
}

#if CUDA_VERSION >= 12020
CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                        size_t count, CUgraphNodeParams* parameters) {
  return serve_new_node(node, graph, dependencies, count, [&](Graph& to, const Nodes& after) {
    return add_described_node(to, after, parameters);
  });
}

CUresult cuGraphExecNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                  CUgraphNodeParams* parameters) {
  return serve([&] {
    require(parameters);
    replace_step(books().graph_execs.at(instance), node, step_of(*parameters));
  });
}
#endif

#if CUDA_VERSION >= 12030
CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                           const CUgraphEdgeData*, size_t count, CUgraphNodeParams* parameters) {
  return cuGraphAddNode(node, graph, dependencies, count, parameters);
}
#endif

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return serve([&] { answer(type, books().nodes.at(node).step.type); });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return serve(
      [&] { answer(parameters, allocation_of(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC).parameters); });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return serve(
      [&] { answer(address, allocation_of(node, CU_GRAPH_NODE_TYPE_MEM_FREE).parameters.dptr); });
}

}  // extern "C"
