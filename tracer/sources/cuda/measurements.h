// The driver's own figures, taken at run boundaries, which show what no allocation explains.
#pragma once

#include <cudaTypedefs.h>

#include <cstdint>
#include <optional>

namespace vramtrace::cuda {

// Measuring starts once the driver has.
CUresult on_init(PFN_cuInit_v2000 real, unsigned flags);

// Brings the pools' figures up to date, and returns the device's free bytes if it is safe to ask.
// Call it only from `guarded` work.
std::optional<uint64_t> measure_at_failure(CUdevice device);

// The stream-ordered pools whose reserve is read. Call these only from `guarded` work.
void watch_pool(CUmemoryPool pool, CUdevice device);
std::optional<CUdevice> forget_pool(CUmemoryPool pool);  // its device, if it was watched

}  // namespace vramtrace::cuda
