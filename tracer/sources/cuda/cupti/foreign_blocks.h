// CUPTI 13.0 crashes the program when cuMemFreeAsync takes a block that this process did not
// allocate in stream order, although CUDA allows that. So it is stopped first.
#pragma once

#include <cuda.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

namespace vramtrace::cupti {

// Call both only from `guarded` work.
void note_imported(CUdeviceptr address);
void before_async_free(CUdeviceptr address);

// A callback that does the same for these calls where they go round the hooks.
void on_unhooked_call(void*, CUpti_CallbackDomain, CUpti_CallbackId id, const void* details);
inline constexpr CUpti_CallbackId kWatchedCalls[] = {
    CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync, CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuMemPoolImportPointer};

}  // namespace vramtrace::cupti
