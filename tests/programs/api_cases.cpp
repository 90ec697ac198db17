// api_cases CASE [ARGUMENT]: one story about CUDA's API, told in runs.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vramtrace.h>
#include <vramtrace_simulator.h>

#include <map>
#include <string>
#include <vector>

#include "check.h"

namespace {

const char* argument;

template <class Work>
void repeat(Work work, int runs = 6) {
  OK(cudaFree(nullptr));
  for (int run = 0; run < runs; ++run) {
    const vramtrace::Run scope("step");
    work(run);
  }
}

void* allocate(size_t bytes) {
  void* block = nullptr;
  OK(cudaMalloc(&block, bytes));
  return block;
}

template <class Function>
Function* from_plugin(const char* name, int flags) {
  void* plugin = dlopen(argument, RTLD_NOW | flags);
  CHECK(plugin != nullptr);
  return reinterpret_cast<Function*>(dlsym(plugin, name));
}

void load(int image) {
  const std::string ptx = ".version 7.0\n.target sm_50\n.address_size 64\n.entry k" +
                          std::to_string(image) + "() { ret; }\n";
  CUmodule module = nullptr;
  OK(cuModuleLoadData(&module, ptx.c_str()));  // module
}

CUgraphExec capture(void (*work)(CUstream), CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work(stream);
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));  // instantiated graph
  OK(cuGraphDestroy(graph));
  return executable;
}

void piles_up() {
  const std::string what = argument;
  OK(cudaFree(nullptr));
  CUstream stream = nullptr;
  OK(cuStreamCreate(&stream, 0));
  repeat([&](int) {
    cudaStream_t other = nullptr;
    cudaEvent_t event = nullptr;
    CUcontext context = nullptr;
    if (what == "stream") OK(cudaStreamCreate(&other));  // stream
    if (what == "event") OK(cudaEventCreate(&event));    // event
    if (what == "module") load(0);
    if (what == "instantiated graph") capture([](CUstream) {}, stream);
#if CUDA_VERSION >= 13000
    if (what == "context") OK(cuCtxCreate(&context, nullptr, 0, 0));  // context
#else
    if (what == "context") OK(cuCtxCreate(&context, 0, 0));
#endif
  });
}

void loads_new_modules() { repeat(load); }

// Slowly enough for the device to be measured after each.
void loads_new_modules_slowly() {
  repeat([](int run) { load(run), usleep(1'010'000); }, 4);
}

void leaks_pinned_memory() {
  repeat([](int) {
    void* block = nullptr;
    OK(cudaMallocHost(&block, 100));
  });
}

void leaks_on_the_second_device() {
  repeat([](int) {
    OK(cudaSetDevice(0));
    OK(cudaFree(allocate(1000)));
    OK(cudaSetDevice(1));
    allocate(4);
  });
}

void resets_twice() {
  allocate(1000);
  OK(cudaDeviceReset());
  allocate(4);
  OK(cudaDeviceReset());
}

void borrows_memory() {
  int ends[2], back[2];
  CHECK(pipe(ends) == 0 && pipe(back) == 0);
  cudaIpcMemHandle_t handle{};
  char done = 0;
  if (fork() == 0) {
    OK(cudaIpcGetMemHandle(&handle, allocate(5000)));
    CHECK(write(ends[1], &handle, sizeof handle) > 0 && read(back[0], &done, 1) == 1);
    exit(0);
  }
  CHECK(read(ends[0], &handle, sizeof handle) == sizeof handle);
  void* block = nullptr;
  repeat(
      [&](int run) {
        OK(run < 2 ? cudaIpcOpenMemHandle(&block, handle, cudaIpcMemLazyEnablePeerAccess)
                   : cudaIpcCloseMemHandle(block));
      },
      4);
  CHECK(write(back[1], &done, 1) == 1 && wait(nullptr) > 0);
}

void library_makes_streams() {
  repeat([](int) { CHECK(from_plugin<CUstream()>("plugin_make_stream", 0)() != nullptr); });
}

// Hooked and unhooked blocks take turns at the same addresses.
void goes_round_the_hooks() {
  const auto unhooked_allocate = from_plugin<CUdeviceptr(size_t)>("plugin_allocate", RTLD_DEEPBIND);
  const auto unhooked_free = from_plugin<bool(CUdeviceptr)>("plugin_free", RTLD_DEEPBIND);
  repeat([&](int) {
    OK(cudaFree(allocate(64)));
    CHECK(unhooked_free(unhooked_allocate(64)));
    CHECK(unhooked_free(reinterpret_cast<CUdeviceptr>(allocate(64))));
    OK(cuMemFree(unhooked_allocate(64)));
    unhooked_allocate(8);
  });
}

void goes_round_the_hooks_and_dies() {
  goes_round_the_hooks();
  _exit(0);
}

void frees_in_stream_order_round_the_hooks() {
  const auto unhooked_free = from_plugin<bool(CUdeviceptr)>("plugin_free_async", RTLD_DEEPBIND);
  repeat([&](int) { CHECK(unhooked_free(reinterpret_cast<CUdeviceptr>(allocate(64)))); });
}

void does_so_once_cuda_is_up() {
  OK(cudaFree(allocate(8)));
  frees_in_stream_order_round_the_hooks();
}

void abandons_a_capture() {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaStreamDestroy(stream));
  repeat([](int) { OK(cudaFree(allocate(8))); });
}

// As a library that makes a communicator for each setup, and forgets it.
void keeps_physical_memory() {
  repeat([](int) {
    const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle = 0;
    OK(cuMemCreate(&handle, 2 << 20, &properties, 0));
  });
}

// No marks: a loop that sets up, and then one that works and forgets a free now and then.
void iterates_unmarked() {
  std::vector<void*> weights(10);
  for (void*& block : weights) block = allocate(100);
  for (int step = 0; step < 40; ++step) {
    void* input = allocate(1000 + step % 3);
    void* scratch = nullptr;
    OK(cudaMalloc(&scratch, 4));
    if (step % atoi(argument) != 1) OK(cudaFree(scratch));  // usually freed
    OK(cudaFree(input));
  }
  for (void* block : weights) OK(cudaFree(block));
}

void allocates_once() { OK(cudaFree(allocate(100))); }

void churns() {
  repeat([](int) {
    for (int count = 0; count < 2000; ++count) OK(cudaFree(allocate(8)));
  });
}

void forks_first() {
  if (fork() == 0) churns();
  wait(nullptr);
}

void forks_later() {
  churns();
  if (fork() == 0) exit(0);
  int status = 0;
  CHECK(wait(&status) > 0 && status == 0);
}

void has_its_own_cupti() {
  CHECK(dlopen(argument, RTLD_LAZY) != nullptr);
  churns();
}

void grows_its_stack_limit() {
  repeat(
      [](int run) {
        OK(cudaFree(allocate(8)));
        OK(cudaDeviceSetLimit(cudaLimitStackSize, size_t{2048} * (run + 1)));
        usleep(1'010'000);
      },
      4);
}

// Its first boundary is inside a capture, and the rest come quickly.
void counts_queries() {
  CUstream stream = nullptr;
  OK(cudaStreamCreate(&stream));
  OK(cuGraphExecDestroy(capture([](CUstream) { const vramtrace::Run run("step"); }, stream)));
  repeat([](int) { OK(cudaFree(allocate(8))); }, 100);
  vramtrace_sim_books books{};
  vramtrace_sim_read_books(-1, &books);
  printf("%zu %zu %zu %zu\n", books.memory_queries, books.cupti_flushes,
         books.queries_during_capture, books.contexts);
}

void calls_a_32_bit_function() {
  churns();
  void* function = nullptr;
  unsigned address = 0;
  OK(cuGetProcAddress("cuMemAlloc", &function, 2000, 0, nullptr));
  reinterpret_cast<CUresult (*)(unsigned*, unsigned)>(function)(&address, 4);
}

void uses_an_odd_driver() {
  const auto resolve = from_plugin<decltype(cuGetProcAddress)>("cuGetProcAddress_v2", 0);
  OK(from_plugin<decltype(cuInit)>("cuInit", 0)(0));
  void *known = nullptr, *unknown = nullptr;
  CUdeviceptr address = 0;
  OK(resolve("cuMemAlloc", &known, 14000, 0, nullptr));
  OK(resolve("cuMemAlloc", &unknown, 15000, 0, nullptr));
  OK(reinterpret_cast<CUresult (*)(CUdeviceptr*, size_t)>(known)(&address, 4));
  OK(reinterpret_cast<CUresult (*)(double, CUdeviceptr*)>(unknown)(4, &address));
  CHECK(cuMemFree(address) == CUDA_ERROR_NOT_FOUND);
}

}  // namespace

int main(int, char** argv) {
  argument = argv[2];
#define CASE(name) {#name, name}
  const std::map<std::string, void (*)()> cases = {CASE(piles_up),
                                                   CASE(loads_new_modules),
                                                   CASE(loads_new_modules_slowly),
                                                   CASE(leaks_pinned_memory),
                                                   CASE(leaks_on_the_second_device),
                                                   CASE(resets_twice),
                                                   CASE(borrows_memory),
                                                   CASE(library_makes_streams),
                                                   CASE(goes_round_the_hooks),
                                                   CASE(churns),
                                                   CASE(goes_round_the_hooks_and_dies),
                                                   CASE(frees_in_stream_order_round_the_hooks),
                                                   CASE(does_so_once_cuda_is_up),
                                                   CASE(abandons_a_capture),
                                                   CASE(keeps_physical_memory),
                                                   CASE(iterates_unmarked),
                                                   CASE(allocates_once),
                                                   CASE(forks_first),
                                                   CASE(forks_later),
                                                   CASE(has_its_own_cupti),
                                                   CASE(grows_its_stack_limit),
                                                   CASE(counts_queries),
                                                   CASE(calls_a_32_bit_function),
                                                   CASE(uses_an_odd_driver)};
  cases.find(argv[1])->second();
}
