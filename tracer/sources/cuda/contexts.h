// Contexts: each is an object, and its end releases most of what was made in it.
#pragma once

#include <cudaTypedefs.h>

#include <functional>
#include <optional>

#include "tracer/sources/cuda/events.h"

namespace vramtrace::cuda {

// Goes up whenever a context's handle may have come to mean another place.
inline constinit std::atomic<uint32_t> context_changes = 0;

// Nothing for a context that we did not see begin.
std::optional<Place> place_of(CUcontext context);

// Visits one live context of each device that has any. None ends meanwhile.
void for_each_device_in_use(const std::function<void(CUdevice, CUcontext)>& visit);

CUresult create_context(const CUcontext* context, const std::function<CUresult()>& real);

template <class... Rest>
CUresult on_create_context(CUresult (*real)(CUcontext*, Rest...), CUcontext* context,
                           Rest... rest) {
  const auto call = [&] { return real(context, rest...); };
  return create_context(context, std::cref(call));
}

CUresult on_destroy_context(PFN_cuCtxDestroy_v4000 real, CUcontext context);
CUresult on_detach_context(PFN_cuCtxDetach_v2000 real, CUcontext context);
CUresult on_retain_primary_context(PFN_cuDevicePrimaryCtxRetain_v7000 real, CUcontext* context,
                                   CUdevice device);
CUresult on_release_primary_context(PFN_cuDevicePrimaryCtxRelease_v11000 real, CUdevice device);
CUresult on_reset_primary_context(PFN_cuDevicePrimaryCtxReset_v11000 real, CUdevice device);

}  // namespace vramtrace::cuda
