// The driver functions that we call ourselves. None allocates or makes a context.
#pragma once

#include <cudaTypedefs.h>

// X(our name, the driver's name, suffix of its symbol, ABI version)
#define VRAMTRACE_DRIVER_QUERIES(X)                            \
  X(version, cuDriverGetVersion, , 2020)                       \
  X(device_name, cuDeviceGetName, , 2000)                      \
  X(device_uuid, cuDeviceGetUuid, _v2, 11040)                  \
  X(device_total_memory, cuDeviceTotalMem, _v2, 3020)          \
  X(primary_context_state, cuDevicePrimaryCtxGetState, , 7000) \
  X(current_context, cuCtxGetCurrent, , 4000)                  \
  X(context_device, cuCtxGetDevice, , 2000)                    \
  X(push_context, cuCtxPushCurrent, _v2, 4000)                 \
  X(pop_context, cuCtxPopCurrent, _v2, 4000)                   \
  X(free_memory, cuMemGetInfo, _v2, 3020)                      \
  X(pointer_attributes, cuPointerGetAttributes, , 7000)        \
  X(pool_attribute, cuMemPoolGetAttribute, , 11020)            \
  X(is_capturing, cuStreamIsCapturing, , 10000)                \
  X(graph_nodes, cuGraphGetNodes, , 10000)                     \
  X(graph_edges, cuGraphGetEdges, , 10000)                     \
  X(node_type, cuGraphNodeGetType, , 10000)                    \
  X(child_graph, cuGraphChildGraphNodeGetGraph, , 10000)       \
  X(allocation_node, cuGraphMemAllocNodeGetParams, , 11040)    \
  X(free_node, cuGraphMemFreeNodeGetParams, , 11040)

namespace vramtrace::cuda {

// A function that the driver lacks is named in a note and fails with CUDA_ERROR_NOT_FOUND.
struct Driver {
#define X(ours, name, suffix, version) PFN_##name##_v##version ours;
  VRAMTRACE_DRIVER_QUERIES(X)
#undef X
};

// Call it only from `guarded` work, once the program has loaded the driver. The first call asks the
// loader, so make that one before taking a lock.
const Driver& driver();

void note_missing_function(const char* symbol);

}  // namespace vramtrace::cuda
