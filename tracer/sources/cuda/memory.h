// Handlers for the functions that simply hand something out or take it back.
#pragma once

#include <cudaTypedefs.h>

#include <algorithm>
#include <string>

#include "tracer/core/guard.h"
#include "tracer/sources/cuda/events.h"

namespace vramtrace::cuda {

template <const CudaResource& What, class Address, class... Rest>
CUresult on_allocate(CUresult (*real)(Address*, size_t, Rest...), Address* address, size_t bytes,
                     Rest... rest) {
  const Acquiring call;
  const CUresult result = real(address, bytes, rest...);
  if (result == CUDA_SUCCESS) call.made_into(What, address, bytes);
  call.failed(result, What, bytes);
  return result;
}

template <const CudaResource& What, class Object, class... Rest>
CUresult on_create(CUresult (*real)(Object*, Rest...), Object* object, Rest... rest) {
  const Acquiring call;
  const CUresult result = real(object, rest...);
  if (result == CUDA_SUCCESS) call.made(What, *object);
  return result;
}

// `What` only has to be in the right space: cuMemFree frees more than it allocates.
template <const CudaResource& What, class Object>
CUresult on_destroy(CUresult (*real)(Object), Object object) {
  const Releasing call(What, object);
  return call.returned(real(object));
}

inline CUresult on_allocate_pitched(PFN_cuMemAllocPitch_v3020 real, CUdeviceptr* address,
                                    size_t* pitch, size_t width, size_t rows, unsigned element) {
  const Acquiring call;
  const CUresult result = real(address, pitch, width, rows, element);
  if (result == CUDA_SUCCESS) call.made_into(kDeviceMemory, address, *pitch * rows);
  call.failed(result, kDeviceMemory, width * rows);
  return result;
}

inline CUresult on_register_host_memory(PFN_cuMemHostRegister_v6050 real, void* address,
                                        size_t bytes, unsigned flags) {
  const Acquiring call;
  const CUresult result = real(address, bytes, flags);
  if (result == CUDA_SUCCESS) call.made(kHostMemory, address, bytes);
  return result;
}

template <size_t Size>
struct FunctionName {
  constexpr FunctionName(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }
  char text[Size];
};

template <FunctionName Function, class... Arguments>
CUresult on_32_bit_call(CUresult (*real)(Arguments...), Arguments... arguments) {
  guarded([] {
    recorder().gap("unknown-abi",
                   "The program called " + std::string(Function.text) +
                       " in its 32-bit ABI from before CUDA 3.2, which is not traced.");
  });
  return real(arguments...);
}

}  // namespace vramtrace::cuda
