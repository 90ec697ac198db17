// The runtime on top of the driver. Built once for each CUDA major.
#include <cuda_runtime_api.h>
#include <fcntl.h>

#include <string>
#include <thread>

#include "binary.h"
#include "fixture.h"

extern "C" {
cudaError_t cudaStreamGetId_ptsz(cudaStream_t stream, unsigned long long* id);
void __cudaRegisterFunction(void** binary, const char* stub, char*, const char* name, int, uint3*,
                            uint3*, dim3*, dim3*, int*);
}

namespace {

class Runtime : public testing::Test {
 protected:
  void SetUp() override { describe_two_devices(); }

  void TearDown() override {
    for (const int device : {1, 0}) {
      EXPECT_OK(cudaSetDevice(device));
      EXPECT_OK(cudaDeviceReset());
    }
    cudaGetLastError();
    EXPECT_EQ(books().allocations, books().frees);
  }

  static bool primary_is_active(int device) {
    unsigned flags = 0;
    int active = 0;
    EXPECT_OK(cuDevicePrimaryCtxGetState(device, &flags, &active));
    return active != 0;
  }

  static void* allocate(size_t bytes) {
    void* pointer = nullptr;
    EXPECT_OK(cudaMalloc(&pointer, bytes));
    return pointer;
  }
};

TEST_F(Runtime, DescribesDevicesWithoutCreatingAContext) {
  int count = 0, device = -1, version = 0;
  cudaDeviceProp first{}, second{};
  EXPECT_OK(cudaRuntimeGetVersion(&version));
  EXPECT_EQ(version, CUDART_VERSION);
  EXPECT_OK(cudaGetDeviceCount(&count));
  EXPECT_EQ(count, 2);
  EXPECT_OK(cudaGetDevice(&device));
  EXPECT_EQ(device, 0);
  EXPECT_OK(cudaGetDeviceProperties(&first, 0));
  EXPECT_OK(cudaGetDeviceProperties(&second, 1));
  EXPECT_EQ(first.major, 8);
  EXPECT_EQ(first.totalGlobalMem, kDeviceBytes);
  EXPECT_NE(std::string(first.uuid.bytes, 16), std::string(second.uuid.bytes, 16));
  EXPECT_EQ(cudaSetDevice(2), cudaErrorInvalidDevice);
  EXPECT_FALSE(primary_is_active(0));
  EXPECT_OK(cudaFree(nullptr));
  EXPECT_TRUE(primary_is_active(0));
  EXPECT_FALSE(primary_is_active(1));
}

TEST_F(Runtime, EachThreadStartsOnDeviceZero) {
  ASSERT_OK(cudaSetDevice(1));
  allocate(10);
  std::thread([] { allocate(20); }).join();
  EXPECT_EQ(books(0).live_bytes, 20U);
  EXPECT_EQ(books(1).live_bytes, 10U);
}

TEST_F(Runtime, ZeroBytesIsANullPointer) {
  EXPECT_EQ(allocate(0), nullptr);
  EXPECT_EQ(books().live_blocks, 0U);
}

TEST_F(Runtime, TheLastErrorIsPerThreadAndLastsUntilRead) {
  void* pointer = nullptr;
  EXPECT_EQ(cudaMalloc(&pointer, kDeviceBytes), cudaErrorMemoryAllocation);
  allocate(1);
  std::thread([] { EXPECT_OK(cudaGetLastError()); }).join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_OK(cudaGetLastError());
  EXPECT_STREQ(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation");
  EXPECT_STREQ(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory");
}

TEST_F(Runtime, AnUnimplementedFunctionSaysSo) {
  cudaExternalSemaphore_t semaphore = nullptr;
  const cudaExternalSemaphoreHandleDesc description{};
  EXPECT_EQ(cudaImportExternalSemaphore(&semaphore, &description), cudaErrorNotSupported);
  EXPECT_EQ(cudaGetLastError(), cudaErrorNotSupported);
}

TEST_F(Runtime, RecoversFromAResetByAnyone) {
  void* pointer = allocate(10);
  std::thread([] { EXPECT_OK(cudaDeviceReset()); }).join();
  EXPECT_EQ(books().live_blocks, 0U);
  EXPECT_EQ(cudaFree(pointer), cudaErrorInvalidValue);
  allocate(10);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  allocate(20);
  EXPECT_EQ(books().live_bytes, 20U);
  EXPECT_OK(cudaDeviceReset());
  EXPECT_EQ(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT) << "no reference is left";
}

TEST_F(Runtime, KeepsAPrimaryContextThatTheProgramBoundAndReleased) {
  CUcontext context = nullptr;
  ASSERT_OK(cuInit(0));
  ASSERT_OK(cuDevicePrimaryCtxRetain(&context, 1));
  ASSERT_OK(cuCtxSetCurrent(context));
  allocate(10);
  ASSERT_OK(cuDevicePrimaryCtxRelease(1));
  EXPECT_EQ(books(1).live_bytes, 10U);
}

TEST_F(Runtime, TellsKindsOfPointerApart) {
  const auto type_of = [](const void* pointer) {
    cudaPointerAttributes attributes{};
    EXPECT_OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
  };
  void *pinned = nullptr, *managed = nullptr;
  ASSERT_OK(cudaMallocHost(&pinned, 10));
  ASSERT_OK(cudaMallocManaged(&managed, 10));
  EXPECT_EQ(type_of(static_cast<char*>(allocate(10)) + 9), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(managed), cudaMemoryTypeManaged);
  EXPECT_EQ(type_of(&pinned), cudaMemoryTypeUnregistered);
}

TEST_F(Runtime, CopiesRowsThroughPitchedMemory) {
  void* pointer = nullptr;
  size_t pitch = 0;
  char back[7] = "";
  ASSERT_OK(cudaMallocPitch(&pointer, &pitch, 3, 2));
  EXPECT_OK(cudaMemcpy2D(pointer, pitch, "abcdef", 3, 3, 2, cudaMemcpyHostToDevice));
  EXPECT_OK(cudaMemset2D(pointer, pitch, '-', 1, 2));
  EXPECT_OK(cudaMemcpy2D(back, 3, pointer, pitch, 3, 2, cudaMemcpyDefault));
  EXPECT_STREQ(back, "-bc-ef");
  EXPECT_EQ(cudaMemcpy(back, "x", 1, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
}

TEST_F(Runtime, ChecksALaunchAndRunsNothing) {
  const void* kernel = reinterpret_cast<const void*>(&std::abort);
  EXPECT_OK(cudaLaunchKernel(kernel, 100, 1024, nullptr, 0, nullptr));
  EXPECT_EQ(cudaLaunchKernel(kernel, 100, 1025, nullptr, 0, nullptr),
            cudaErrorInvalidConfiguration);
}

TEST_F(Runtime, PerThreadFormsReachTheDriversPerThreadForms) {
  unsigned long long null_id = 0, named_id = 0;
  EXPECT_OK(cudaStreamGetId_ptsz(nullptr, &null_id));
  EXPECT_OK(cudaStreamGetId(cudaStreamPerThread, &named_id));
  EXPECT_EQ(null_id, named_id);
}

TEST_F(Runtime, LoadsABinaryOnceAtItsFirstUseAndUnloadsItWhenUnregistered) {
  {
    const Binary binary;
    const char stub = 0;
    __cudaRegisterFunction(binary.handle, &stub, nullptr, "kernel", -1, {}, {}, {}, {}, {});
    allocate(1);
    EXPECT_EQ(books().modules, 0U);
    EXPECT_OK(cudaLaunchKernel(&stub, 1, 1, nullptr, 0, nullptr));
    EXPECT_OK(cudaLaunchKernel(&stub, 1, 1, nullptr, 0, nullptr));
    EXPECT_EQ(books().modules, 1U);
    EXPECT_EQ(books().static_bytes, sizeof binary.table);
    EXPECT_EQ(books().live_bytes, 1U);
  }
  EXPECT_EQ(books().modules + books().static_bytes, 0U);
}

TEST_F(Runtime, AVariableHasStorageOfItsOwnInEachContext) {
  const Binary binary;
  void* address = nullptr;
  char back = 0;
  EXPECT_EQ(cudaGetSymbolAddress(&address, &back), cudaErrorInvalidSymbol);
  ASSERT_OK(cudaGetSymbolAddress(&address, binary.table));
  EXPECT_OK(cudaMemset(address, 7, sizeof binary.table));
  EXPECT_OK(cudaMemcpyFromSymbol(&back, binary.table, 1, 99));
  EXPECT_EQ(back, 7);
  EXPECT_EQ(cudaMemcpyFromSymbol(&back, binary.table, 1, 100), cudaErrorInvalidValue);
  EXPECT_OK(cudaDeviceReset());
  EXPECT_EQ(books().static_bytes, 0U);
  EXPECT_OK(cudaMemcpyFromSymbol(&back, binary.table, 1, 99));
  EXPECT_EQ(back, 0);
  ASSERT_OK(cudaSetDevice(1));
  EXPECT_OK(cudaGetSymbolAddress(&address, binary.table));
  EXPECT_EQ(books().static_bytes, 2 * sizeof binary.table);
  EXPECT_EQ(books().modules, 1U);
}

TEST_F(Runtime, SizesArraysByTheirChannels) {
  const cudaChannelFormatDesc half2{16, 16, 0, 0, cudaChannelFormatKindFloat};
  const cudaChannelFormatDesc three{8, 8, 8, 0, cudaChannelFormatKindUnsigned};
  cudaArray_t array = nullptr;
  cudaMipmappedArray_t mipmap = nullptr;
  EXPECT_EQ(cudaMallocArray(&array, &three, 10, 10), cudaErrorInvalidChannelDescriptor);
  ASSERT_OK(cudaMallocArray(&array, &half2, 10, 10));
  ASSERT_OK(cudaMallocMipmappedArray(&mipmap, &half2, {4, 0, 0}, 2));
  EXPECT_EQ(books().live_bytes, (100U + 4 + 2) * 4);
  EXPECT_OK(cudaFreeArray(array));
  EXPECT_OK(cudaFreeMipmappedArray(mipmap));
  EXPECT_OK(cudaFreeArray(nullptr));
  EXPECT_EQ(books().live_bytes, 0U);
}

TEST_F(Runtime, CapturesAndLaunchesAnAllocation) {
  void* pointer = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  ASSERT_OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  ASSERT_OK(cudaMallocAsync(&pointer, 10, cudaStreamPerThread));
  ASSERT_OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  ASSERT_OK(cudaGraphInstantiate(&instance, graph, 0));
  EXPECT_EQ(books().live_bytes, 0U);
  EXPECT_OK(cudaGraphLaunch(instance, nullptr));
  EXPECT_EQ(books().live_bytes, 10U);
  EXPECT_OK(cudaFree(pointer));
  EXPECT_OK(cudaGraphDestroy(graph));
}

#if CUDART_VERSION >= 13000
TEST_F(Runtime, ADescribedNodeCopies) {
  int from = 7, to = 0;
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t instance = nullptr;
  cudaGraphNodeParams parameters{cudaGraphNodeTypeMemcpy};
  parameters.memcpy.copyParams = {.srcPtr = {&from, sizeof from, 1, 1},
                                  .dstPtr = {&to, sizeof to, 1, 1},
                                  .extent = {sizeof from, 1, 1},
                                  .kind = cudaMemcpyHostToHost};
  ASSERT_OK(cudaGraphCreate(&graph, 0));
  ASSERT_OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
  ASSERT_OK(cudaGraphInstantiate(&instance, graph, 0));
  EXPECT_EQ(to, 0);
  EXPECT_OK(cudaGraphLaunch(instance, nullptr));
  EXPECT_EQ(to, 7);
}
#endif

TEST_F(Runtime, BorrowsExternalMemoryUntilItsBufferIsFreed) {
  const cudaExternalMemoryHandleDesc source{
      cudaExternalMemoryHandleTypeOpaqueFd, {open("/dev/null", O_RDONLY)}, 1000};
  const cudaExternalMemoryBufferDesc inside{500, 500}, beyond{500, 501};
  cudaExternalMemory_t memory = nullptr;
  void* pointer = nullptr;
  ASSERT_OK(cudaImportExternalMemory(&memory, &source));
  EXPECT_EQ(cudaExternalMemoryGetMappedBuffer(&pointer, memory, &beyond), cudaErrorInvalidValue);
  ASSERT_OK(cudaExternalMemoryGetMappedBuffer(&pointer, memory, &inside));
  EXPECT_OK(cudaDestroyExternalMemory(memory));
  EXPECT_EQ(books().borrowed_blocks, 1U);
  EXPECT_EQ(books().live_bytes, 0U);
  EXPECT_OK(cudaFree(pointer));
  EXPECT_EQ(books().borrowed_blocks, 0U);
}

}  // namespace
