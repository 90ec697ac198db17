// A graph's nodes that launch, copy, fill or call the host.
#include "runtime/binaries.h"
#include "runtime/copies.h"
#include "runtime/entry.h"

using namespace sim;

namespace {

// Each calls `body` with the driver's form of the parameters.

template <class Body>
cudaError_t with_node(const cudaKernelNodeParams* launch, Body body) {
  return in_context([&] {
    const CUresult status = launch ? load_kernel(launch->func) : CUDA_ERROR_INVALID_VALUE;
    return status != CUDA_SUCCESS ? status
                                  : body(same_layout<const CUDA_KERNEL_NODE_PARAMS_v1>(launch));
  });
}

template <class Body>
cudaError_t with_node(const cudaMemcpy3DParms* parameters, Body body) {
  CUDA_MEMCPY3D copy{};
  const cudaError_t status = translate(parameters, copy);
  return status != cudaSuccess ? status : in_context([&] { return body(&copy); });
}

template <class Body>
cudaError_t with_node(const cudaMemsetParams* fill, Body body) {
  return in_context([&] { return body(same_layout<const CUDA_MEMSET_NODE_PARAMS>(fill)); });
}

template <class Body>
cudaError_t with_node(const cudaHostNodeParams* call, Body body) {
  return in_context([&] { return body(same_layout<const CUDA_HOST_NODE_PARAMS>(call)); });
}

cudaMemcpy3DParms one_row(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return {.srcPtr = {const_cast<void*>(from), bytes, bytes, 1},
          .dstPtr = {to, bytes, bytes, 1},
          .extent = {bytes, 1, 1},
          .kind = kind};
}

}  // namespace

extern "C" {

// `...` is a last argument that two of the driver's functions take.
#define WORK_NODE(kind, Parameters, ...)                                                           \
  cudaError_t cudaGraphAdd##kind##Node(cudaGraphNode_t* node, cudaGraph_t graph,                   \
                                       const cudaGraphNode_t* dependencies, size_t count,          \
                                       const Parameters* parameters) {                             \
    return with_node(parameters, [&](auto* same) {                                                 \
      return driver().cuGraphAdd##kind##Node(node, graph, dependencies, count,                     \
                                             same __VA_OPT__(, ) __VA_ARGS__);                     \
    });                                                                                            \
  }                                                                                                \
  cudaError_t cudaGraph##kind##NodeSetParams(cudaGraphNode_t node, const Parameters* parameters) { \
    return with_node(parameters, [&](auto* same) {                                                 \
      return driver().cuGraph##kind##NodeSetParams(node, same);                                    \
    });                                                                                            \
  }                                                                                                \
  cudaError_t cudaGraphExec##kind##NodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,   \
                                                 const Parameters* parameters) {                   \
    return with_node(parameters, [&](auto* same) {                                                 \
      return driver().cuGraphExec##kind##NodeSetParams(instance, node,                             \
                                                       same __VA_OPT__(, ) __VA_ARGS__);           \
    });                                                                                            \
  }
WORK_NODE(Kernel, cudaKernelNodeParams)
WORK_NODE(Memcpy, cudaMemcpy3DParms, nullptr)
WORK_NODE(Memset, cudaMemsetParams, nullptr)
WORK_NODE(Host, cudaHostNodeParams)

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* launch) {
  return with_driver([&] {
    return driver().cuGraphKernelNodeGetParams(node,
                                               same_layout<CUDA_KERNEL_NODE_PARAMS_v1>(launch));
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, size_t count, void* to,
                                     const void* from, size_t bytes, cudaMemcpyKind kind) {
  const cudaMemcpy3DParms copy = one_row(to, from, bytes, kind);
  return cudaGraphAddMemcpyNode(node, graph, dependencies, count, &copy);
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void* to, const void* from,
                                           size_t bytes, cudaMemcpyKind kind) {
  const cudaMemcpy3DParms copy = one_row(to, from, bytes, kind);
  return cudaGraphMemcpyNodeSetParams(node, &copy);
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t instance, cudaGraphNode_t node,
                                               void* to, const void* from, size_t bytes,
                                               cudaMemcpyKind kind) {
  const cudaMemcpy3DParms copy = one_row(to, from, bytes, kind);
  return cudaGraphExecMemcpyNodeSetParams(instance, node, &copy);
}

}  // extern "C"
