// Everything the simulated driver knows. One lock, taken in driver/entry.h, guards it all.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <list>
#include <string>

#include "books/address_space.h"
#include "books/handles.h"
#include "books/objects.h"
#include "common/driver_link.h"

namespace sim {

struct Books {
  std::vector<Device> devices;  // fixed by cuInit, so pointers into it last
  vramtrace_sim_books tally{};
  uint64_t last_id = 0;
  bool is_contrary = false;  // see common/hardware.h
  bool has_skipped_a_kernel = false;

  AddressSpace addresses;
  std::map<CUdeviceptr, Block> blocks;
  std::map<CUdeviceptr, size_t> reservations;
  std::map<CUdeviceptr, std::weak_ptr<GraphAllocation>> graph_allocations;
  std::list<Capture> captures;
  std::map<const void*, Variables> described_images;
  std::set<std::string> variable_names;  // never erased: CUPTI's records point to them
  ActivityObserver observer = nullptr;

  Handles<CUcontext, Context, CUDA_ERROR_INVALID_CONTEXT> contexts;
  Handles<CUstream, CreatedStream, CUDA_ERROR_INVALID_HANDLE> streams;
  Handles<CUevent, Event, CUDA_ERROR_INVALID_HANDLE> events;
  Handles<CUmodule, Module, CUDA_ERROR_INVALID_HANDLE> modules;
  Handles<CUmemoryPool, Pool, CUDA_ERROR_INVALID_VALUE> pools;
  Handles<CUmemGenericAllocationHandle, PhysicalMemory, CUDA_ERROR_INVALID_VALUE> physical;
  Handles<CUlibrary, Library, CUDA_ERROR_INVALID_HANDLE> libraries;
  Handles<CUarray, Array, CUDA_ERROR_INVALID_HANDLE> arrays;
  Handles<CUmipmappedArray, Array, CUDA_ERROR_INVALID_HANDLE> mipmaps;
  Handles<CUexternalMemory, ExternalMemory, CUDA_ERROR_INVALID_HANDLE> external_memory;
  Handles<CUgraph, Graph, CUDA_ERROR_INVALID_VALUE> graphs;
  Handles<CUgraphNode, Node, CUDA_ERROR_INVALID_VALUE> nodes;
  Handles<CUgraphExec, GraphExec, CUDA_ERROR_INVALID_VALUE> graph_execs;
};

// Never destroyed: static destructors and other threads call CUDA while the process exits.
inline Books& books() {
  static Books* const instance = new Books;
  return *instance;
}

inline uint64_t next_id() { return ++books().last_id; }

inline Device& device_at(CUdevice ordinal) {
  require(static_cast<size_t>(ordinal) < books().devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return books().devices[ordinal];
}

inline CUcontext handle_of(const Context* context) { return books().contexts.handle_of(context); }
inline CUmemoryPool handle_of(const Pool* pool) { return books().pools.handle_of(pool); }

inline void count_up(Device& device, Counter counter, uint64_t amount = 1) {
  device.tally.*counter += amount;
  books().tally.*counter += amount;
}

inline void count_down(Device& device, Counter counter, uint64_t amount = 1) {
  device.tally.*counter -= amount;
  books().tally.*counter -= amount;
}

inline void count_memory_query(Device& device) {
  count_up(device, &vramtrace_sim_books::memory_queries);
  if (!books().captures.empty()) count_up(device, &vramtrace_sim_books::queries_during_capture);
}

inline void count_allocation(Device& device, bool on_host, size_t bytes) {
  for (vramtrace_sim_books* tally : {&device.tally, &books().tally}) {
    ++tally->allocations;
    ++(on_host ? tally->host_live_blocks : tally->live_blocks);
    (on_host ? tally->host_live_bytes : tally->live_bytes) += bytes;
    tally->peak_bytes = std::max(tally->peak_bytes, tally->live_bytes);
  }
}

inline void count_free(Device& device, bool on_host, size_t bytes) {
  for (vramtrace_sim_books* tally : {&device.tally, &books().tally}) {
    ++tally->frees;
    --(on_host ? tally->host_live_blocks : tally->live_blocks);
    (on_host ? tally->host_live_bytes : tally->live_bytes) -= bytes;
  }
}

}  // namespace sim
