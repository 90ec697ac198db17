// Stream capture and graphs, whose handles and flags are the driver's.
#include <algorithm>
#include <vector>

#include "runtime/entry.h"

using namespace sim;

namespace {

cudaError_t capture_info(cudaStream_t stream, cudaStreamCaptureStatus* status,
                         unsigned long long* id, cudaGraph_t* graph,
                         const cudaGraphNode_t** dependencies, size_t* count) {
  return in_context([&] {
    return driver().cuStreamGetCaptureInfo(stream, same_layout<CUstreamCaptureStatus>(status),
                                           same_layout<cuuint64_t>(id), graph, dependencies, count);
  });
}

cudaError_t list_edges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                       size_t* count) {
  return with_driver([&] { return driver().cuGraphGetEdges(graph, from, to, count); });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return in_context([&] {
    return driver().cuStreamBeginCapture(stream, static_cast<CUstreamCaptureMode>(mode));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return in_context([&] { return driver().cuStreamEndCapture(stream, graph); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return in_context([&] {
    return driver().cuStreamIsCapturing(stream, same_layout<CUstreamCaptureStatus>(status));
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return with_driver([&] {
    return driver().cuThreadExchangeStreamCaptureMode(same_layout<CUstreamCaptureMode>(mode));
  });
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return with_driver([&] { return driver().cuGraphCreate(graph, flags); });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return with_driver([&] { return driver().cuGraphClone(clone, original); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return with_driver([&] { return driver().cuGraphDestroy(graph); });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* dependencies, size_t count) {
  return with_driver(
      [&] { return driver().cuGraphAddEmptyNode(node, graph, dependencies, count); });
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, size_t count,
                                     cudaMemAllocNodeParams* parameters) {
  return in_context([&] {
    return driver().cuGraphAddMemAllocNode(node, graph, dependencies, count,
                                           same_layout<CUDA_MEM_ALLOC_NODE_PARAMS>(parameters));
  });
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* dependencies, size_t count,
                                    void* pointer) {
  return in_context([&] {
    return driver().cuGraphAddMemFreeNode(node, graph, dependencies, count, to_address(pointer));
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return with_driver([&] { return driver().cuGraphGetNodes(graph, nodes, count); });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return with_driver(
      [&] { return driver().cuGraphNodeGetType(node, same_layout<CUgraphNodeType>(type)); });
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node,
                                           cudaMemAllocNodeParams* parameters) {
  return with_driver([&] {
    return driver().cuGraphMemAllocNodeGetParams(
        node, same_layout<CUDA_MEM_ALLOC_NODE_PARAMS>(parameters));
  });
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* pointer) {
  return with_driver([&] {
    return driver().cuGraphMemFreeNodeGetParams(node, static_cast<CUdeviceptr*>(pointer));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long flags) {
  return in_context([&] { return driver().cuGraphInstantiateWithFlags(instance, graph, flags); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* instance, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(instance, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* instance, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  return in_context([&] {
    return driver().cuGraphInstantiateWithParams(
        instance, graph, same_layout<CUDA_GRAPH_INSTANTIATE_PARAMS>(parameters));
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* outcome) {
  return with_driver([&] {
    return driver().cuGraphExecUpdate(instance, graph,
                                      same_layout<CUgraphExecUpdateResultInfo>(outcome));
  });
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t instance, unsigned long long* flags) {
  return with_driver(
      [&] { return driver().cuGraphExecGetFlags(instance, same_layout<cuuint64_t>(flags)); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  return with_driver([&] { return driver().cuGraphExecDestroy(instance); });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t instance, cudaStream_t stream) {
  return in_context([&] { return driver().cuGraphUpload(instance, stream); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  return in_context([&] { return driver().cuGraphLaunch(instance, stream); });
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute,
                                           void* value) {
  return with_driver([&] {
    return driver().cuDeviceGetGraphMemAttribute(
        device, static_cast<CUgraphMem_attribute>(attribute), value);
  });
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute,
                                           void* value) {
  return with_driver([&] {
    return driver().cuDeviceSetGraphMemAttribute(
        device, static_cast<CUgraphMem_attribute>(attribute), value);
  });
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
  return with_driver([&] { return driver().cuDeviceGraphMemTrim(device); });
}

// The forms with edge data, which CUDA 13 gave the plain names. Every edge is of the default kind,
// which is all zeros.
#if CUDART_VERSION >= 13000
#define NEWEST(name, suffix) name
#else
#define NEWEST(name, suffix) name##suffix
#endif

#if CUDART_VERSION >= 12030
cudaError_t NEWEST(cudaStreamGetCaptureInfo, _v3)(cudaStream_t stream,
                                                  cudaStreamCaptureStatus* status,
                                                  unsigned long long* id, cudaGraph_t* graph,
                                                  const cudaGraphNode_t** dependencies,
                                                  const cudaGraphEdgeData** edges, size_t* count) {
  size_t found = 0;
  const cudaError_t result = capture_info(stream, status, id, graph, dependencies, &found);
  if (count) *count = found;
  if (edges) {
    thread_local std::vector<cudaGraphEdgeData> plain_edges;
    plain_edges.resize(found);
    *edges = plain_edges.data();
  }
  return result;
}

cudaError_t NEWEST(cudaGraphGetEdges, _v2)(cudaGraph_t graph, cudaGraphNode_t* from,
                                           cudaGraphNode_t* to, cudaGraphEdgeData* edges,
                                           size_t* count) {
  if (edges && !from) return report(cudaErrorInvalidValue);
  const cudaError_t status = list_edges(graph, from, to, count);
  if (edges && status == cudaSuccess) std::fill_n(edges, *count, cudaGraphEdgeData{});
  return status;
}

cudaError_t NEWEST(cudaGraphAddDependencies, _v2)(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                  const cudaGraphNode_t* to,
                                                  const cudaGraphEdgeData*, size_t count) {
  return with_driver([&] { return driver().cuGraphAddDependencies(graph, from, to, count); });
}

cudaError_t NEWEST(cudaGraphAddNode, _v2)(cudaGraphNode_t* node, cudaGraph_t graph,
                                          const cudaGraphNode_t* dependencies,
                                          const cudaGraphEdgeData* edges, size_t count,
                                          cudaGraphNodeParams* parameters) {
  if (parameters && parameters->type == cudaGraphNodeTypeMemcpy)  // the one whose layout differs
    return cudaGraphAddMemcpyNode(node, graph, dependencies, count, &parameters->memcpy.copyParams);
  return in_context([&] {
    return driver().cuGraphAddNode(node, graph, dependencies,
                                   same_layout<const CUgraphEdgeData>(edges), count,
                                   same_layout<CUgraphNodeParams>(parameters));
  });
}
#endif
#undef NEWEST

#if CUDART_VERSION < 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id) {
  return capture_info(stream, status, id, nullptr, nullptr, nullptr);
}
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** dependencies, size_t* count) {
  return capture_info(stream, status, id, graph, dependencies, count);
}
cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                              size_t* count) {
  return list_edges(graph, from, to, count);
}
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, size_t count) {
  return with_driver([&] { return driver().cuGraphAddDependencies(graph, from, to, count); });
}
#if CUDART_VERSION >= 12030
cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph,
                             const cudaGraphNode_t* dependencies, size_t count,
                             cudaGraphNodeParams* parameters) {
  return cudaGraphAddNode_v2(node, graph, dependencies, nullptr, count, parameters);
}
#endif
#endif

}  // extern "C"
