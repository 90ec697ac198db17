// Handlers for OpenCL's memory: objects such as buffers, and SVM and USM, which have addresses.
#pragma once

#include <tuple>
#include <vector>

#include "tracer/sources/opencl/objects.h"

namespace vramtrace::opencl {

inline constexpr auto kOnHost = field::MemoryKind::MEMORY_HOST;

inline constexpr Resource kBuffer{
    .source = "OpenCL", .space = Space::kOpenclBuffers, .by_handle = true},
    kHostBuffer{.source = "OpenCL", .space = kBuffer.space, .kind = kOnHost, .by_handle = true},
    kView = devices::object("OpenCL", kBuffer.space, "buffer view"),
    kMemory{.source = "OpenCL", .space = Space::kOpenclMemory},
    kHostMemory{.source = "OpenCL", .space = kMemory.space, .kind = kOnHost};

inline bool is_refusal(cl_int error) {
  return error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_RESOURCES ||
         error == CL_INVALID_BUFFER_SIZE;
}

// The last release is not the end: sub-buffers and queued work keep it. Only the driver knows.
inline void memory_object_made(cl_mem memory) {
  const auto query = api().clGetMemObjectInfo;
  const auto on_death = [](cl_mem dying, void*) { devices::releasing(kView, dying); };
  if (api().clSetMemObjectDestructorCallback(memory, on_death, nullptr) != CL_SUCCESS) {
    return recorder().gap("untraced-runtime",
                          "An OpenCL driver does not tell when its buffers are destroyed.");
  }
  if (ask<cl_mem>(query, memory, CL_MEM_ASSOCIATED_MEMOBJECT)) {
    return devices::made(kView, device_of(memory), memory);
  }
  const bool on_host = ask<cl_mem_flags>(query, memory, CL_MEM_FLAGS) & CL_MEM_ALLOC_HOST_PTR;
  devices::made(on_host ? kHostBuffer : kBuffer, device_of(memory), memory,
                ask<size_t>(query, memory, CL_MEM_SIZE));
}

template <class Result, class... Arguments>
struct CreateMemory {
  static Result handle(Result (*real)(Arguments...), Arguments... arguments) {
    cl_mem memory = real(arguments...);
    if (memory) guarded([&] { memory_object_made(memory); });
    return memory;
  }
};

// Each way to make a buffer takes a context first, and a size, a host pointer and an error last.
template <class Result, class... Arguments>
struct CreateBuffer {
  static Result handle(Result (*real)(Arguments...), Arguments... arguments) {
    constexpr size_t kCount = sizeof...(Arguments);
    std::tuple all(arguments...);
    cl_int own_error = CL_SUCCESS;
    cl_int*& error = std::get<kCount - 1>(all);
    if (!error) error = &own_error;
    cl_mem memory = std::apply(real, all);
    guarded([&] {
      if (memory) return memory_object_made(memory);
      if (!is_refusal(*error)) return;
      devices::refused(kBuffer, device_of(std::get<0>(all)), std::get<kCount - 3>(all));
    });
    return memory;
  }
};

inline void* on_svm_alloc(decltype(&clSVMAlloc) real, cl_context context, cl_svm_mem_flags flags,
                          size_t bytes, cl_uint alignment) {
  void* address = real(context, flags, bytes, alignment);  // a failure gives no reason
  if (address) guarded([&] { devices::made(kMemory, device_of(context), address, bytes); });
  return address;
}

inline void on_svm_free(decltype(&clSVMFree) real, cl_context context, void* address) {
  devices::releasing(kMemory, address);
  real(context, address);
}

using FreeFunction = void (*)(cl_command_queue, cl_uint, void**, void*);

// With a function of the program's, it is that function which frees.
inline cl_int on_queued_svm_free(decltype(&clEnqueueSVMFree) real, cl_command_queue queue,
                                 cl_uint count, void** addresses, FreeFunction function, void* data,
                                 cl_uint waits, const cl_event* wait_list, cl_event* event) {
  std::vector<RecordIndex> releases;
  for (cl_uint index = 0; index < count && addresses && !function; ++index) {
    const RecordIndex release = devices::releasing(kMemory, addresses[index]);
    guarded([&] { releases.push_back(release); });
  }
  const cl_int result = real(queue, count, addresses, function, data, waits, wait_list, event);
  for (const RecordIndex release : releases) devices::released(release, result);
  if (result == CL_SUCCESS && event) object_made(*event);
  return result;
}

inline void* on_usm_alloc(decltype(&clDeviceMemAllocINTEL) real, cl_context context,
                          cl_device_id device, const cl_mem_properties_intel* properties,
                          size_t bytes, cl_uint alignment, cl_int* error) {
  cl_int own_error = CL_SUCCESS;
  if (!error) error = &own_error;
  void* address = real(context, device, properties, bytes, alignment, error);
  if (!address && !is_refusal(*error)) return nullptr;
  guarded([&] {
    const uint32_t ordinal = device ? device_of(device) : device_of(context);
    address ? devices::made(kMemory, ordinal, address, bytes)
            : devices::refused(kMemory, ordinal, bytes);
  });
  return address;
}

inline void* on_usm_host_alloc(decltype(&clHostMemAllocINTEL) real, cl_context context,
                               const cl_mem_properties_intel* properties, size_t bytes,
                               cl_uint alignment, cl_int* error) {
  void* address = real(context, properties, bytes, alignment, error);
  if (address) guarded([&] { devices::made(kHostMemory, device_of(context), address, bytes); });
  return address;
}

inline cl_int on_usm_free(decltype(&clMemFreeINTEL) real, cl_context context, void* address) {
  const RecordIndex release = devices::releasing(kMemory, address);
  return devices::released(release, real(context, address));
}

}  // namespace vramtrace::opencl
