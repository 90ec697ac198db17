// real_ways SCENARIO: what programs do that only works out differently on a real GPU.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vramtrace.h>

#include <memory>
#include <thread>
#include <vector>

#include "scenarios.h"

// NCCL cannot start on the simulator. This has the name of the thread on which it connects.
extern "C" [[gnu::noinline]] void ncclProxyService() {
  allocate();
  puts("connected");
}

namespace {

constexpr size_t kPage = 2 << 20;
constexpr CUmemLocation kFirstDevice{CU_MEM_LOCATION_TYPE_DEVICE, 0};

// Made before CUDA starts, and so destroyed after it has shut down.
struct Statics {
  std::vector<void*> blocks;
  std::unique_ptr<void, decltype(&cudaFreeHost)> pinned{nullptr, cudaFreeHost};
  void* pooled = nullptr;
  cudaArray_t array = nullptr;
  CUdeviceptr direct = 0;

  ~Statics() {
    for (void* block : blocks) printf("%d\n", cudaFree(block));
    if (pooled) printf("%d\n", cudaFreeAsync(pooled, nullptr));
    if (array) printf("%d\n", cudaFreeArray(array));
    if (direct != 0) printf("%d\n", cuMemFree(direct));
  }
} statics;

void frees_all_but_one_late() {
  statics.blocks.push_back(allocate(1));
  void* pinned = nullptr;
  OK(cudaMallocHost(&pinned, 2));
  statics.pinned.reset(pinned);
  OK(cudaMallocAsync(&statics.pooled, 4, nullptr));
  const cudaChannelFormatDesc bytes{8, 0, 0, 0, cudaChannelFormatKindUnsigned};
  OK(cudaMallocArray(&statics.array, &bytes, 8, 1));
  OK(cuMemAlloc(&statics.direct, 16));
  allocate();
}

void resets_and_frees_late() {
  statics.blocks.push_back(allocate());
  for (int step = 0; step < 6; ++step) {
    const vramtrace::Run run("step");
    churn(1);
  }
  OK(cudaDeviceReset());
}

void leaks_before_a_reset() {
  allocate();
  OK(cudaDeviceReset());
}

// Each step's second context maps the blocks of the first, and the first maps its blocks.
void shares_a_device_between_contexts() {
  for (int step = 0; step < 6; ++step) {
    const vramtrace::Run run("step");
    allocate();
    CUcontext second = nullptr;
    CUdeviceptr block = 0;
    OK(cuCtxCreate(&second, nullptr, 0, 0));
    OK(cuMemAlloc(&block, kPage));
    OK(cuMemFree(block));
    OK(cuCtxDestroy(second));
  }
}

// As cuSPARSE does with some of its own. Other threads are in the middle of their calls.
void frees_plain_blocks_in_stream_order() {
  for (int step = 0; step < 6; ++step) {
    const vramtrace::Run run("step");
    const std::jthread others[] = {std::jthread(churn, 200), std::jthread(churn, 200)};
    void* pooled = nullptr;
    OK(cudaMallocAsync(&pooled, 8, nullptr));
    OK(cudaFreeAsync(pooled, nullptr));
    OK(step < 2 ? cudaFree(allocate()) : cudaFreeAsync(allocate(), nullptr));
    allocate();
  }
}

constexpr int kPoolFile = 100, kTicketFile = 101;
constexpr auto kAsFile = cudaMemHandleTypePosixFileDescriptor;

void lends_a_pooled_block() {
  const cudaMemPoolProps properties{
      cudaMemAllocationTypePinned, kAsFile, {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t pool = nullptr;
  cudaMemPoolPtrExportData ticket{};
  void* block = nullptr;
  int file = -1, ends[2];
  OK(cudaMemPoolCreate(&pool, &properties));
  OK(cudaMallocFromPoolAsync(&block, 8, pool, nullptr));
  OK(cudaDeviceSynchronize());
  OK(cudaMemPoolExportToShareableHandle(&file, pool, kAsFile, 0));
  OK(cudaMemPoolExportPointer(&ticket, block));
  CHECK(pipe(ends) == 0 && write(ends[1], &ticket, sizeof ticket) == sizeof ticket);
  CHECK(dup2(file, kPoolFile) >= 0 && dup2(ends[0], kTicketFile) >= 0);
  if (fork() == 0)
    _exit(execl("/proc/self/exe", "", "frees_a_lent_block_in_stream_order", nullptr));
  int status = 0;
  CHECK(wait(&status) > 0 && status == 0);
  OK(cudaFree(block));
  OK(cudaMemPoolDestroy(pool));
}

void frees_a_lent_block_in_stream_order() {
  cudaMemPool_t pool = nullptr;
  cudaMemPoolPtrExportData ticket{};
  void* block = nullptr;
  CHECK(read(kTicketFile, &ticket, sizeof ticket) == sizeof ticket);
  OK(cudaMemPoolImportFromShareableHandle(&pool, reinterpret_cast<void*>(kPoolFile), kAsFile, 0));
  OK(cudaMemPoolImportPointer(&block, pool, &ticket));
  OK(cudaFreeAsync(block, nullptr));
  OK(cudaMemPoolDestroy(pool));
}

void revokes_access() {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = kFirstDevice};
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr range = 0;
  churn(1);
  OK(cuMemAddressReserve(&range, kPage, 0, 0, 0));
  OK(cuMemCreate(&handle, kPage, &properties, 0));
  OK(cuMemMap(range, kPage, 0, handle, 0));
  OK(cuMemRelease(handle));
  for (int turn = 0; turn < 4; ++turn) {
    const CUmemAccessDesc access{kFirstDevice, turn % 2 ? CU_MEM_ACCESS_FLAGS_PROT_NONE
                                                        : CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(range, kPage, &access, 1));
  }
  OK(cuMemUnmap(range, kPage));
}

// The third page lies outside the range.
void unmaps_holes() {
  churn(1);
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = kFirstDevice};
  CUdeviceptr range = 0;
  OK(cuMemAddressReserve(&range, 6 * kPage, 0, 0, 0));
  for (const size_t page : {1, 3, 5}) {
    CUmemGenericAllocationHandle handle = 0;
    OK(cuMemCreate(&handle, kPage, &properties, 0));
    OK(cuMemMap(range + page * kPage, kPage, 0, handle, 0));
    OK(cuMemRelease(handle));
  }
  cuMemUnmap(range, 5 * kPage);
  int left = 0;
  for (const size_t page : {1, 3, 5}) {
    CUmemGenericAllocationHandle handle = 0;
    if (cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(range + page * kPage)) != 0)
      continue;
    ++left;
    OK(cuMemRelease(handle));
  }
  printf("%d\n", left);
}

cudaGraph_t three_temporaries(cudaStream_t stream, size_t bytes) {
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int count = 0; count < 3; ++count) {
    void* block = nullptr;
    OK(cudaMallocAsync(&block, bytes, stream));
    OK(cudaFreeAsync(block, stream));
  }
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

// A driver may refuse to update memory nodes, and the documented way is then a new instance.
void updates_a_graph() {
  cudaStream_t stream = nullptr;
  cudaGraphExec_t instance = nullptr;
  OK(cudaStreamCreate(&stream));
  for (size_t step = 1; step <= 6; ++step) {
    const vramtrace::Run run("step");
    cudaGraph_t graph = three_temporaries(stream, step * 1000);
    cudaGraphExecUpdateResultInfo outcome{};
    if (!instance || cudaGraphExecUpdate(instance, graph, &outcome) != cudaSuccess) {
      if (instance) OK(cudaGraphExecDestroy(instance));
      OK(cudaGraphInstantiate(&instance, graph, 0));
    }
    OK(cudaGraphLaunch(instance, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaGraphDestroy(graph));
  }
}

void connects_lazily() {
  for (const char* test : {"all_reduce", "all_gather", "send", "broadcast"}) {
    const vramtrace::Run run(test);
    std::thread(ncclProxyService).join();
  }
}

// Takes the profiler's library and the name of its function.
void starts_a_profiler_later() {
  for (int step = 0; step < 6; ++step) {
    const vramtrace::Run run("step");
    allocate();
    if (step != 2) continue;
    void* profiler = dlopen(arguments[0], RTLD_NOW);
    CHECK(profiler);
    reinterpret_cast<void (*)(void (*)())>(dlsym(profiler, arguments[1]))([] { churn(5); });
  }
}

void is_refused() {
  cudaExternalSemaphore_t semaphore = nullptr;
  const cudaExternalSemaphoreHandleDesc description{};
  CUtexObject texture = 0;
  churn(1);
  CHECK(cudaImportExternalSemaphore(&semaphore, &description) == cudaErrorNotSupported);
  CHECK(cuTexObjectCreate(&texture, nullptr, nullptr, nullptr) == CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace

int main(int, char** argv) {
  play(argv, {SCENARIO(frees_all_but_one_late), SCENARIO(resets_and_frees_late),
              SCENARIO(leaks_before_a_reset), SCENARIO(unmaps_holes), SCENARIO(updates_a_graph),
              SCENARIO(connects_lazily), SCENARIO(starts_a_profiler_later), SCENARIO(is_refused),
              SCENARIO(lends_a_pooled_block), SCENARIO(frees_a_lent_block_in_stream_order),
              SCENARIO(revokes_access), SCENARIO(frees_plain_blocks_in_stream_order),
              SCENARIO(shares_a_device_between_contexts)});
}
