// Takes each allocation path of the driver's API once.
#include <cuda.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "probe.h"
#include "questions.h"

extern "C" CUresult cuMemAllocAsync_ptsz(CUdeviceptr*, size_t, CUstream);
extern "C" CUresult cuMemFreeAsync_ptsz(CUdeviceptr, CUstream);

namespace {

CUdeviceptr address = 0;
CUstream stream = nullptr;

const Probe probe([] {
  size_t free = 0, total = 0;
  cuMemGetInfo(&free, &total);
  return free;
});

int start() {
  CUcontext context = nullptr;
  TRY(cuInit(0));
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
  TRY(cuCtxSetCurrent(context));
  return cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
}

int free_address() { return cuMemFree(address); }

struct FreedLate {
  CUdeviceptr block = 0;
  ~FreedLate() {
    if (block != 0) printf("%d\n", cuMemFree(block));
  }
} freed_late;

int synchronized(int error) { return error != 0 ? error : cuCtxSynchronize(); }

void plain_memory() {
  probe.path(
      "cuMemAlloc", "device", kSize, [] { return cuMemAlloc(&address, kSize); }, free_address);
  size_t bytes = 0;
  const auto pitched = [&] {
    TRY(cuMemAllocPitch(&address, &bytes, 4000, 2048, 4));
    bytes *= 2048;
    return 0;
  };
  probe.path("cuMemAllocPitch", "device", bytes, pitched, free_address);
  probe.path(
      "cuMemAllocManaged", "device", kSize,
      [] { return cuMemAllocManaged(&address, kSize, CU_MEM_ATTACH_GLOBAL); }, free_address);

  void* host = nullptr;
  const auto free_host = [&] { return cuMemFreeHost(host); };
  probe.path(
      "cuMemAllocHost", "host", kSize, [&] { return cuMemAllocHost(&host, kSize); }, free_host);
  probe.path(
      "cuMemHostAlloc", "host", kSize, [&] { return cuMemHostAlloc(&host, kSize, 0); }, free_host);
  std::vector<char> own(kSize);
  probe.path(
      "cuMemHostRegister", "host", kSize, [&] { return cuMemHostRegister(own.data(), kSize, 0); },
      [&] { return cuMemHostUnregister(own.data()); });
}

void arrays() {
  CUarray array = nullptr;
  const auto destroy = [&] { return cuArrayDestroy(array); };
  const CUDA_ARRAY_DESCRIPTOR flat{2048, 1024, CU_AD_FORMAT_FLOAT, 1};
  probe.path(
      "cuArrayCreate", "device", kSize, [&] { return cuArrayCreate(&array, &flat); }, destroy);
  const CUDA_ARRAY3D_DESCRIPTOR cube{128, 128, 128, CU_AD_FORMAT_FLOAT, 1, 0};
  probe.path(
      "cuArray3DCreate", "device", kSize, [&] { return cuArray3DCreate(&array, &cube); }, destroy);
  CUmipmappedArray mipmap = nullptr;
  probe.path(
      "cuMipmappedArrayCreate", "device", kSize + kSize / 8,
      [&] { return cuMipmappedArrayCreate(&mipmap, &cube, 2); },
      [&] { return cuMipmappedArrayDestroy(mipmap); });
}

void pools() {
  const auto free_async = [] { return synchronized(cuMemFreeAsync(address, stream)); };
  probe.path(
      "cuMemAllocAsync", "device", kSize,
      [] { return synchronized(cuMemAllocAsync(&address, kSize, stream)); }, free_async);
  probe.path(
      "cuMemAllocAsync_ptsz", "device", kSize,
      [] { return synchronized(cuMemAllocAsync_ptsz(&address, kSize, nullptr)); },
      [] { return synchronized(cuMemFreeAsync_ptsz(address, nullptr)); });
  const auto from_own_pool = [] {
    CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemoryPool pool = nullptr;
    TRY(cuMemPoolCreate(&pool, &properties));
    TRY(synchronized(cuMemAllocFromPoolAsync(&address, kSize, pool, stream)));
    return static_cast<int>(cuMemPoolDestroy(pool));  // the block outlives it
  };
  probe.path("cuMemAllocFromPoolAsync", "device", kSize, from_own_pool, free_async);
}

int create_physical(CUmemGenericAllocationHandle& handle, unsigned short usage = 0) {
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.allocFlags.usage = usage;
  return cuMemCreate(&handle, kSize, &properties, 0);
}

void virtual_memory() {
  CUmemGenericAllocationHandle handle = 0;
  const auto map_and_release = [&] {
    TRY(create_physical(handle));
    TRY(cuMemAddressReserve(&address, kSize, 0, 0, 0));
    TRY(cuMemMap(address, kSize, 0, handle, 0));
    return static_cast<int>(cuMemRelease(handle));  // the mapping keeps it
  };
  probe.path("cuMemCreate, cuMemMap", "device", kSize, map_and_release,
             [] { return cuMemUnmap(address, kSize); });

  const auto retain_and_unmap = [&] {
    TRY(map_and_release());
    TRY(cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(address)));
    return static_cast<int>(cuMemUnmap(address, kSize));
  };
  probe.path("a retained handle", "device", kSize, retain_and_unmap,
             [&] { return cuMemRelease(handle); });

  CUarrayMapInfo map{.resourceType = CU_RESOURCE_TYPE_ARRAY,
                     .memOperationType = CU_MEM_OPERATION_TYPE_MAP,
                     .deviceBitMask = 1};
  const auto map_into_array = [&] {
    const CUDA_ARRAY3D_DESCRIPTOR shape{
        512, 512, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
    TRY(cuArray3DCreate(&map.resource.array, &shape));
    TRY(create_physical(map.memHandle.memHandle, CU_MEM_CREATE_USAGE_TILE_POOL));
    TRY(synchronized(cuMemMapArrayAsync(&map, 1, stream)));
    return static_cast<int>(cuMemRelease(map.memHandle.memHandle));
  };
  probe.path("cuMemMapArrayAsync", "device", kSize, map_into_array,
             [&] { return cuArrayDestroy(map.resource.array); });
}

int launch_once(CUgraph graph) {
  CUgraphExec executable = nullptr;
  TRY(cuGraphInstantiateWithFlags(&executable, graph, 0));
  TRY(synchronized(cuGraphLaunch(executable, stream)));
  TRY(cuGraphExecDestroy(executable));
  return cuGraphDestroy(graph);
}

void graphs() {
  const auto free_and_trim = [] {
    TRY(synchronized(cuMemFreeAsync(address, stream)));
    return static_cast<int>(cuDeviceGraphMemTrim(0));
  };
  CUgraph graph = nullptr;
  const auto built = [&] {
    CUDA_MEM_ALLOC_NODE_PARAMS parameters{
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED}};
    parameters.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    parameters.bytesize = kSize;
    CUgraphNode node = nullptr;
    TRY(cuGraphCreate(&graph, 0));
    TRY(cuGraphAddMemAllocNode(&node, graph, nullptr, 0, &parameters));
    address = parameters.dptr;
    return launch_once(graph);
  };
  probe.path("graph memory node", "device", kSize, built, free_and_trim);
  const auto captured = [&] {
    TRY(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    const CUresult allocated = cuMemAllocAsync(&address, kSize, stream);
    TRY(cuStreamEndCapture(stream, &graph));
    return allocated != CUDA_SUCCESS ? static_cast<int>(allocated) : launch_once(graph);
  };
  probe.path("stream capture", "device", kSize, captured, free_and_trim);
}

void objects() {
  constexpr const char* kPtx =
      ".version 7.0\n.target sm_50\n.address_size 64\n.entry k() { ret; }\n";
  CUmodule module = nullptr;
  probe.path(
      "cuModuleLoadData", "object", 1, [&] { return cuModuleLoadData(&module, kPtx); },
      [&] { return cuModuleUnload(module); });
  CUlibrary library = nullptr;
  probe.path(
      "cuLibraryLoadData", "object", 1,
      [&] { return cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0); },
      [&] { return cuLibraryUnload(library); });
  CUstream other = nullptr;
  probe.path(
      "cuStreamCreate", "object", 1, [&] { return cuStreamCreate(&other, 0); },
      [&] { return cuStreamDestroy(other); });
  CUevent event = nullptr;
  probe.path(
      "cuEventCreate", "object", 1, [&] { return cuEventCreate(&event, 0); },
      [&] { return cuEventDestroy(event); });
}

void contexts() {
  CUcontext context = nullptr;
  const auto in_new_context = [&] {
#if CUDA_VERSION >= 13000
    TRY(cuCtxCreate(&context, nullptr, 0, 0));
#else
    TRY(cuCtxCreate(&context, 0, 0));
#endif
    return static_cast<int>(cuMemAlloc(&address, kSize));
  };
  probe.path("freed by cuCtxDestroy", "device", kSize, in_new_context,
             [&] { return cuCtxDestroy(context); });
  probe.path(
      "freed by a reset", "device", kSize, [] { return cuMemAlloc(&address, kSize); },
      [] { return cuDevicePrimaryCtxReset(0); });
}

// Runs in a second process, since no process can open its own handle.
void lend_memory(int socket) {
  CUipcMemHandle handle{};
  if (start() == 0 && cuMemAlloc(&address, kSize) == 0) cuIpcGetMemHandle(&handle, address);
  char until_closed = 0;
  if (write(socket, &handle, sizeof handle) > 0) (void)!read(socket, &until_closed, 1);
}

void borrowed_memory(int socket) {
  CUipcMemHandle handle{};
  if (recv(socket, &handle, sizeof handle, MSG_WAITALL) == sizeof handle) {
    probe.path(
        "cuIpcOpenMemHandle", "object", 1,
        [&] { return cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS); },
        [] { return cuIpcCloseMemHandle(address); });
  }
  close(socket);
  wait(nullptr);
}

}  // namespace

int main(int argc, char**) {
  if (argc > 1) return start() != 0 || cuMemAlloc(&freed_late.block, kSize) != 0;
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0) return 1;
  if (fork() == 0) {
    close(sockets[0]);
    lend_memory(sockets[1]);
    return 0;
  }
  close(sockets[1]);

  const char* error_name = "an unknown error";
  if (const int error = start()) {
    cuGetErrorName(static_cast<CUresult>(error), &error_name);
    printf("the driver did not start: %s\n", error_name);
    return 1;
  }
  int version = 0;
  cuDriverGetVersion(&version);
  printf("for CUDA %d.%d\n", version / 1000, version % 1000 / 10);
  borrowed_memory(sockets[0]);
  plain_memory();
  arrays();
  pools();
  virtual_memory();
  graphs();
  objects();
  ask_about_holes();
  ask_about_nodes();
  contexts();
}
