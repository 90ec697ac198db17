#include "tracer/sources/cuda/events.h"

#include <utility>

#include "tracer/core/guard.h"
#include "tracer/sources/cuda/cupti/session.h"
#include "tracer/sources/cuda/measurements.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::cuda {
namespace {

// How the hooks that one call passes through tell each other what is already recorded.
constinit thread_local Name just_acquired{};
constinit thread_local Name being_released{};

bool is_news(Name name) { return name.address != 0 && std::exchange(just_acquired, name) != name; }

}  // namespace

Acquiring::Acquiring() : start_(cupti::time_of_call()) { just_acquired = {}; }

void Acquiring::made(const CudaResource& resource, Handle handle, uint64_t bytes,
                     std::optional<Place> place, uint64_t content) const {
  if (!is_news({resource.space, handle.value})) return;
  guarded([&] {
    const uint32_t pool = place ? pool_for(resource, *place) : pool_in_current_place(resource);
    recorder().allocation(pool, handle.value, bytes, capture_stacks(), content);
    if (resource.space == Space::kCudaMemory) cupti::tell_of_call(handle.value, false, start_);
  });
}

void Acquiring::aliased(Name name, uint64_t bytes, Name target) const {
  if (is_news(name)) guarded([&] { recorder().alias(name, bytes, target); });
}

void Acquiring::refused(const CudaResource& resource, uint64_t bytes, std::optional<Place> place) {
  if (resource.kind != kOnDevice || !is_news({resource.space, UINT64_MAX})) return;
  guarded([&] {
    const Place where = place ? *place : current_place();
    recorder().out_of_memory(
        {pool_for(resource, where), bytes, capture_stacks(), measure_at_failure(where.device)});
  });
}

// Libraries make objects in ways of their own, so an unknown one is no sign of missed memory.
Releasing::Releasing(const CudaResource& resource, Handle handle)
    : Releasing({.name = {resource.space, handle.value}, .if_known = !resource.object.empty()}) {}

Releasing::Releasing(const Release& release)
    : bytes_(release.bytes), outer_release_(std::exchange(being_released, release.name)) {
  if (release.name.address == 0 || release.name == outer_release_) return;
  guarded([&] { last_release = record_ = recorder().free(release, sample_stacks()); });
  if (release.name.space == Space::kCudaMemory) start_ = cupti::time_of_call();
}

// Nothing checks the address any more, and a reset may have taken the block long before.
void record_late_release(Name name, uint64_t bytes) {
  if (name.address != 0) guarded([&] { recorder().free({name, bytes, true}); });
}

void Releasing::finish(CUresult result) const {
  const Name name = std::exchange(being_released, outer_release_);
  if (result != CUDA_SUCCESS) {
    guarded([&] { recorder().retract(record_); });
    if (result == kHasShutDown && record_ != 0) record_late_release(name, bytes_);
  } else if (start_ != 0) {
    guarded([&] { cupti::tell_of_call(name.address, true, start_); });
  }
}

}  // namespace vramtrace::cuda
