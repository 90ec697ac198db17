#include "tracer/sources/opencl/layer.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "tracer/core/loader.h"
#include "tracer/core/true_environment.h"
#include "tracer/sources/devices/plug_in.h"
#include "tracer/sources/opencl/memory.h"

namespace vramtrace::opencl {
namespace {

// From cl_layer.h, which older headers lack.
constexpr cl_uint kLayerApiVersion = 0x4240, kVersion100 = 100;

template <auto Handler, class Function>
void replace(Function& function) {
  function =
      reinterpret_cast<Function>(devices::hooked<Handler>(reinterpret_cast<void*>(function)));
}

template <template <class...> class Family, class Result, class... Arguments>
void replace_one(Result (*&function)(Arguments...)) {
  replace<Family<Result, Arguments...>::handle>(function);
}

template <template <class...> class Family, class... Functions>
void replace_all(Functions&... functions) {
  (replace_one<Family>(functions), ...);
}

template <template <class...> class Family, class Function>
void* hooked_as(void* real) {
  auto function = reinterpret_cast<Function>(real);
  replace_one<Family>(function);
  return reinterpret_cast<void*>(function);
}

void* hooked_extension(std::string_view name, void* real) {
  if (name == "clDeviceMemAllocINTEL" || name == "clSharedMemAllocINTEL") {
    return devices::hooked<on_usm_alloc>(real);
  }
  if (name == "clHostMemAllocINTEL") return devices::hooked<on_usm_host_alloc>(real);
  if (name == "clMemFreeINTEL" || name == "clMemBlockingFreeINTEL") {
    return devices::hooked<on_usm_free>(real);
  }
  if (name == "clCreateBufferWithPropertiesINTEL") {
    return hooked_as<CreateBuffer, clCreateBufferWithPropertiesINTEL_fn>(real);
  }
  if (name == "clEnqueueMemcpyINTEL") return hooked_as<Enqueue, clEnqueueMemcpyINTEL_fn>(real);
  if (name == "clEnqueueMemFillINTEL") return hooked_as<Enqueue, clEnqueueMemFillINTEL_fn>(real);
  return real;
}

void* on_find_extension(void* (*real)(const char*), const char* name) {
  void* function = real(name);
  return function ? hooked_extension(name, function) : nullptr;
}

void* on_find_platform_extension(void* (*real)(cl_platform_id, const char*),
                                 cl_platform_id platform, const char* name) {
  void* function = real(platform, name);
  return function ? hooked_extension(name, function) : nullptr;
}

void hook_memory(cl_icd_dispatch& cl) {
  replace_all<CreateBuffer>(cl.clCreateBuffer, cl.clCreateBufferWithProperties);
  replace_all<CreateMemory>(cl.clCreateSubBuffer, cl.clCreateImage, cl.clCreateImage2D,
                            cl.clCreateImage3D, cl.clCreateImageWithProperties, cl.clCreatePipe);
  replace<on_svm_alloc>(cl.clSVMAlloc);
  replace<on_svm_free>(cl.clSVMFree);
  replace<on_queued_svm_free>(cl.clEnqueueSVMFree);
  replace<on_find_extension>(cl.clGetExtensionFunctionAddress);
  replace<on_find_platform_extension>(cl.clGetExtensionFunctionAddressForPlatform);
}

void hook_objects(cl_icd_dispatch& cl) {
  replace_all<Create>(cl.clCreateContext, cl.clCreateContextFromType, cl.clCreateCommandQueue,
                      cl.clCreateCommandQueueWithProperties, cl.clCreateUserEvent,
                      cl.clCreateProgramWithSource, cl.clCreateProgramWithBinary,
                      cl.clCreateProgramWithBuiltInKernels, cl.clCreateProgramWithIL,
                      cl.clLinkProgram, cl.clCreateKernel, cl.clCloneKernel);
  replace<on_create_kernels>(cl.clCreateKernelsInProgram);
  replace_all<Retain>(cl.clRetainContext, cl.clRetainCommandQueue, cl.clRetainEvent,
                      cl.clRetainProgram, cl.clRetainKernel);
  replace_all<Drop>(cl.clReleaseContext, cl.clReleaseCommandQueue, cl.clReleaseEvent,
                    cl.clReleaseProgram, cl.clReleaseKernel);
  replace_all<Enqueue>(
      cl.clEnqueueReadBuffer, cl.clEnqueueWriteBuffer, cl.clEnqueueCopyBuffer,
      cl.clEnqueueReadBufferRect, cl.clEnqueueWriteBufferRect, cl.clEnqueueCopyBufferRect,
      cl.clEnqueueFillBuffer, cl.clEnqueueMapBuffer, cl.clEnqueueReadImage, cl.clEnqueueWriteImage,
      cl.clEnqueueCopyImage, cl.clEnqueueFillImage, cl.clEnqueueMapImage,
      cl.clEnqueueCopyImageToBuffer, cl.clEnqueueCopyBufferToImage, cl.clEnqueueUnmapMemObject,
      cl.clEnqueueMigrateMemObjects, cl.clEnqueueNDRangeKernel, cl.clEnqueueTask,
      cl.clEnqueueNativeKernel, cl.clEnqueueMarker, cl.clEnqueueMarkerWithWaitList,
      cl.clEnqueueBarrierWithWaitList, cl.clEnqueueSVMMemcpy, cl.clEnqueueSVMMemFill,
      cl.clEnqueueSVMMap, cl.clEnqueueSVMUnmap, cl.clEnqueueSVMMigrateMem,
      cl.clEnqueueAcquireGLObjects, cl.clEnqueueReleaseGLObjects);
}

cl_int get_layer_info(cl_uint question, size_t room, void* answer, size_t* bytes) {
  if (question != kLayerApiVersion || (answer && room < sizeof kVersion100))
    return CL_INVALID_VALUE;
  if (answer) memcpy(answer, &kVersion100, sizeof kVersion100);
  if (bytes) *bytes = sizeof kVersion100;
  return CL_SUCCESS;
}

// Each copy of the loader in the process calls this, and gets a table of its own.
cl_int init_layer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* our_entries,
                  const cl_icd_dispatch** ours) {
  if (!target || !our_entries || !ours) return CL_INVALID_VALUE;
  cl_int result = CL_OUT_OF_HOST_MEMORY;
  guarded([&] {
    *our_entries = std::min<cl_uint>(entries, sizeof *target / sizeof(void*));
    auto* table = new cl_icd_dispatch{};
    memcpy(table, target, *our_entries * sizeof(void*));
    if (!beneath) {
      // Opened once more, so that it stays loaded for our questions.
      open_library(std::string(library_path_of(reinterpret_cast<void*>(table->clGetDeviceInfo))));
      beneath = new cl_icd_dispatch(*table);
    }
    hook_memory(*table);
    hook_objects(*table);
    *ours = table;
    result = CL_SUCCESS;
  });
  return result;
}

cl_int deinit_layer() { return CL_SUCCESS; }

}  // namespace

const char* answer_getenv(const char* variable) {
  const char* layers = true_value_of(variable);
  guarded([&] { layers = devices::list_with(layers, ':', devices::our_path()); });
  return layers;
}

void* entry_point(const char* name) {
  if (is_named(name, "clGetLayerInfo")) return reinterpret_cast<void*>(get_layer_info);
  if (is_named(name, "clDeinitLayer")) return reinterpret_cast<void*>(deinit_layer);
  // The second has one more argument, of properties that we have no use for.
  const bool is_init = is_named(name, "clInitLayer") || is_named(name, "clInitLayerWithProperties");
  return is_init ? reinterpret_cast<void*>(init_layer) : nullptr;
}

bool is_attached() { return beneath != nullptr; }

}  // namespace vramtrace::opencl
