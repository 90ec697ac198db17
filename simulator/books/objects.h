// The things that a CUDA program makes, as the simulated driver records them.
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "books/capacity.h"
#include "books/footprint.h"
#include "vramtrace_simulator.h"

namespace sim {

struct Device;
struct Library;
struct PhysicalMemory;

// One bit per device ordinal.
using DeviceSet = uint64_t;
using Nodes = std::vector<CUgraphNode>;
using Variables = std::map<std::string, size_t>;  // sizes by name

// Names an object across processes.
struct Identity {
  pid_t process = 0;
  uint64_t id = 0;

  bool operator==(const Identity&) const = default;
};

struct Context {
  Device* device;
  uint64_t id;
  unsigned flags = 0;
  // A destroyed context is kept, because it may still be current to some thread.
  bool alive = false;
  Footprint footprint;
  std::vector<const Context*> peers;
  std::map<CUlimit, size_t> limits;
  std::map<const Library*, CUmodule> libraries;
};

struct Stream {
  Context* context;
  uint64_t id;
  unsigned flags = 0;
  int priority = 0;

  bool is_legacy() const { return id == context->id; }
};

// As against a default stream.
struct CreatedStream : Stream {
  Footprint footprint;
};

struct Event {
  Context* context;
  unsigned flags;
  Footprint footprint;
  std::optional<double> recorded_at_ms;
  // The capture in which it was last recorded, if any, and the nodes that it stands for there.
  uint64_t capture_id = 0;
  Nodes captured;
};

// Code in one context: a module of the program's, or a library's instance.
struct Module {
  Context* context;
  const Library* library;
  Footprint footprint;
  std::map<std::string, CUdeviceptr> variables;
};

struct Library {
  Variables variables;
  Footprint footprint;
};

struct Pool {
  Device* device;
  uint64_t id;
  size_t max_bytes = 0;  // 0 is no limit
  uint64_t release_threshold = 0;
  uint64_t used = 0, used_high = 0;
  uint64_t reserved = 0, reserved_high = 0;
  std::map<CUmemPool_attribute, int> reuse_policies;
  std::optional<Identity> imported_from;
  bool exportable = false;
  bool announced = false;  // to CUPTI
  bool destroyed = false;
};

struct DropMapping {
  void operator()(PhysicalMemory* memory) const;
};
// Keeps physical memory alive as a mapping does.
using PhysicalHold = std::unique_ptr<PhysicalMemory, DropMapping>;

// What cuMemCreate makes. It lives while it has a handle reference or a mapping.
struct PhysicalMemory {
  Device* device;
  uint64_t id;
  CUmemAllocationProp properties;
  size_t bytes;
  void* backing;
  int references = 1;
  int mappings = 0;
  bool borrowed = false;
  PhysicalHold original;  // of an import from this same process

  bool on_host() const { return properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE; }
};

// Mip level, layer, x, y, z.
using Tile = std::array<size_t, 5>;

// An array, a mipmapped array, or one level of the latter.
struct Array {
  Context* context;
  CUDA_ARRAY3D_DESCRIPTOR shape;
  CUdeviceptr storage = 0;  // none if it is a level, or gets its memory by mapping
  bool is_level = false;
  std::vector<CUarray> levels;
  std::map<Tile, PhysicalHold> tiles;
};

struct ExternalMemory {
  Context* context;
  size_t bytes;
};

// An allocation node's fixed address, kept while a node, an instance or live memory refers to it.
struct GraphAllocation {
  CUDA_MEM_ALLOC_NODE_PARAMS parameters;
  std::vector<CUmemAccessDesc> access;
  Device* device;
  uint64_t owner;  // a graph's id, as below
  std::set<uint64_t> freed_by;
};

// What a node does at each launch.
struct Step {
  CUgraphNodeType type;
  std::function<void()> work;  // runs with the books unlocked
  std::shared_ptr<GraphAllocation> allocation;
  CUDA_KERNEL_NODE_PARAMS_v1 launch{};  // without its arguments, whose sizes are in the code
};

struct Node {
  uint64_t graph_id;
  Nodes dependencies;
  Step step;
};

struct Graph {
  uint64_t id;
  Nodes nodes;  // each after its dependencies
};

// For each node of a graph, the places of its dependencies.
using Topology = std::vector<std::vector<size_t>>;

struct GraphExec {
  Context* context;
  uint64_t graph_id;
  cuuint64_t flags;
  std::shared_ptr<const std::vector<Step>> steps;
  Footprint footprint;
  Nodes nodes;  // that it was instantiated from, in the order of the steps
  Topology topology;
};

struct Capture {
  struct Member {
    bool blocking;
    Nodes frontier;  // what the stream's next node depends on
  };

  uint64_t id;
  Stream origin;
  CUstreamCaptureMode mode;
  pthread_t thread;
  CUgraph graph;
  std::map<uint64_t, Member> members;  // by stream id
  bool invalidated = false;
};

enum class Kind {
  kDevice,
  kManaged,
  kPooled,
  kGraph,
  kArray,
  kStatic,
  kPinned,
  kRegistered,
  kMapping,
  // Borrowed from another process or API:
  kIpc,
  kPoolImport,
  kExternal,
};

// A range of addresses that CUDA knows.
struct Block {
  Kind kind;
  size_t bytes;
  Device* device;
  Context* context = nullptr;  // null if the block outlives contexts
  unsigned flags = 0;
  Pool* pool = nullptr;
  PhysicalMemory* mapped = nullptr;
  DeviceSet readers = 0, writers = 0;  // of a mapping
  std::shared_ptr<GraphAllocation> node;
  const char* name = nullptr;  // of a static
  Identity original;           // of an IPC block
  int times_opened = 0;
  bool written = false;
  CUdeviceptr address = 0;
  uint64_t id = 0;

  CUdeviceptr end() const { return address + bytes; }
  bool borrowed() const { return kind >= Kind::kIpc; }
  bool on_host() const {
    return kind == Kind::kPinned || kind == Kind::kRegistered || (mapped && mapped->on_host());
  }
};

struct Device {
  CUdevice ordinal;
  int board;
  Capacity capacity;
  vramtrace_sim_books tally{};
  Context* primary = nullptr;
  int primary_retains = 0;
  Pool* default_pool = nullptr;
  Pool* current_pool = nullptr;
  Pool* graph_pool = nullptr;  // programs never get its handle

  DeviceSet bit() const { return DeviceSet{1} << ordinal; }
};

}  // namespace sim
