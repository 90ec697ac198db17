// A graph's memory nodes allocate and free each time that it is launched. We read them from the
// graph when it is instantiated, which covers captured and hand-built graphs alike.
#pragma once

#include <cudaTypedefs.h>

#include "tracer/sources/cuda/capture.h"
#include "tracer/sources/cuda/cupti/session.h"
#include "tracer/sources/cuda/events.h"

namespace vramtrace::cuda {

void read_memory_nodes(CUgraphExec executable, CUgraph graph);
void record_launch(CUgraphExec executable, uint64_t start);

template <class... Rest>
CUresult on_instantiate(CUresult (*real)(CUgraphExec*, CUgraph, Rest...), CUgraphExec* executable,
                        CUgraph graph, Rest... rest) {
  const Acquiring call;
  const CUresult result = real(executable, graph, rest...);
  if (result != CUDA_SUCCESS) return result;
  call.made(kGraph, *executable);
  read_memory_nodes(*executable, graph);
  return result;
}

template <bool PerThread>
CUresult on_instantiate_with_parameters(PFN_cuGraphInstantiateWithParams_v12000 real,
                                        CUgraphExec* executable, CUgraph graph,
                                        CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  return on_instantiate(real, executable, graph, parameters);
}

template <class... Rest>
CUresult on_update_graph(CUresult (*real)(CUgraphExec, CUgraph, Rest...), CUgraphExec executable,
                         CUgraph graph, Rest... rest) {
  const CUresult result = real(executable, graph, rest...);
  if (result == CUDA_SUCCESS) read_memory_nodes(executable, graph);
  return result;
}

// Graph memory has addresses of its own, so nothing can reuse one before it is recorded.
template <bool PerThread>
CUresult on_launch_graph(PFN_cuGraphLaunch_v10000 real, CUgraphExec executable, CUstream stream) {
  const uint64_t start = cupti::time_of_call();
  const CUresult result = real(executable, stream);
  if (result == CUDA_SUCCESS && !is_capturing(stream, PerThread)) record_launch(executable, start);
  return result;
}

}  // namespace vramtrace::cuda
