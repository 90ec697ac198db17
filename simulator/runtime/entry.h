// The ways into the driver for every runtime function. They all keep the last error.
#pragma once

#include "common/generated.h"
#include "runtime/driver.h"
#include "runtime/primary_context.h"

namespace sim {

// Makes a failure the thread's last error, and passes the status on.
cudaError_t report(cudaError_t status);
// The driver and the runtime number their errors alike.
inline cudaError_t report(CUresult status) { return report(static_cast<cudaError_t>(status)); }

inline cudaError_t refuse(const char* what) {
  SIM_TELL_OF_REFUSAL(what);
  return report(cudaErrorNotSupported);
}

// Runs `body` once the driver is initialized. It returns either API's status.
template <class Body>
cudaError_t with_driver(Body body) {
  const cudaError_t status = initialize_driver();
  return status == cudaSuccess ? report(body()) : report(status);
}

// The same, with a usable context current.
template <class Body>
cudaError_t in_context(Body body) {
  return with_driver([&] {
    const CUresult status = ensure_context();
    return status == CUDA_SUCCESS ? static_cast<cudaError_t>(body())
                                  : static_cast<cudaError_t>(status);
  });
}

inline CUdeviceptr to_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}
inline CUdeviceptr* to_address_slot(void** slot) { return reinterpret_cast<CUdeviceptr*>(slot); }

// Many of the runtime's types are the driver's under another name.
template <class To, class From>
To* same_layout(From* pointer) {
  static_assert(sizeof(To) == sizeof(From));  // NOLINT(bugprone-sizeof-expression): handles too
  return reinterpret_cast<To*>(pointer);
}

}  // namespace sim
