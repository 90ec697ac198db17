// Records CUDA's acquisitions and releases, each once, however many hooks a call passes through.
// An address is reused at once, so a release is recorded before the real call and an acquisition
// after it.
#pragma once

#include <bit>

#include <cstdint>

#include "tracer/core/pointer_slots.h"
#include "tracer/sources/cuda/pools.h"

namespace vramtrace::cuda {

// Any of CUDA's pointers and handles, as a number.
struct Handle {
  template <class T>
  Handle(T* pointer) : value(reinterpret_cast<uint64_t>(pointer)) {}
  Handle(unsigned long long number) : value(number) {}

  uint64_t value;
};

// Make one before the real call.
class Acquiring {
 public:
  Acquiring();

  // In the calling thread's context, unless a place is given.
  void made(const CudaResource& resource, Handle handle, uint64_t bytes = 0,
            std::optional<Place> place = {}, uint64_t content = 0) const;
  // Of a block whose address the call has written into `slot`.
  template <class Address>
  void made_into(const CudaResource& resource, const Address* slot, uint64_t bytes) const {
    made(resource, *slot, bytes);
    pointer_slots.note(slot, std::bit_cast<uint64_t>(*slot));
  }
  void aliased(Name name, uint64_t bytes, Name target) const;

  // Records a want of device memory, if that is what `error` is.
  template <class Error>
  void failed(Error error, const CudaResource& resource, uint64_t bytes,
              std::optional<Place> place = {}) const {
    // The runtime's code for it is the same number.
    if (static_cast<CUresult>(error) == CUDA_ERROR_OUT_OF_MEMORY) refused(resource, bytes, place);
  }

 private:
  static void refused(const CudaResource& resource, uint64_t bytes, std::optional<Place> place);

  uint64_t start_;
};

// CUDA shuts down in an exit handler, and refuses what static destructors then release. The program
// has done its part, so that counts. The runtime's code for it is the same number.
inline constexpr CUresult kHasShutDown = CUDA_ERROR_DEINITIALIZED;
void record_late_release(Name name, uint64_t bytes = 0);

// For a caller that learns only later whether the call failed.
inline constinit thread_local RecordIndex last_release = 0;

// Make one before the real call, and pass that call's result through it.
class Releasing {
 public:
  Releasing(const CudaResource& resource, Handle handle);
  explicit Releasing(const Release& release);

  template <class Result>
  [[nodiscard]] Result returned(Result result) const {
    finish(static_cast<CUresult>(result));
    return result;
  }

 private:
  void finish(CUresult result) const;

  RecordIndex record_ = 0;
  uint64_t bytes_;
  Name outer_release_;
  uint64_t start_ = 0;
};

}  // namespace vramtrace::cuda
