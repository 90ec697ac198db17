#include "tracer/sources/cuda/contexts.h"

#include <map>
#include <mutex>
#include <set>

#include "tracer/core/guard.h"
#include "tracer/sources/cuda/capture.h"
#include "tracer/sources/cuda/cupti/session.h"
#include "tracer/sources/cuda/driver.h"

namespace vramtrace::cuda {
namespace {

using ContextPlaces = std::map<CUcontext, Place>;

struct Contexts {
  std::mutex mutex;
  ContextPlaces live;
};

// Returns whether it was unknown.
bool remember(CUcontext context, Place place) {
  auto& contexts = per_process<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  ++context_changes;
  return contexts.live.insert_or_assign(context, place).second;
}

ContextPlaces forget(uint64_t owner) {
  auto& contexts = per_process<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  ++context_changes;
  ContextPlaces forgotten;
  for (const auto& entry : contexts.live) {
    if (entry.second.owner == owner) forgotten.insert(entry);
  }
  for (const auto& [context, place] : forgotten) contexts.live.erase(context);
  return forgotten;
}

// Whether a call ends its context shows only afterwards, when other threads may already be reusing
// the addresses. So the end is recorded first, and retracted if it did not come.
template <class Call, class HasEnded>
CUresult maybe_ending(uint64_t owner, Call call, HasEnded has_ended) {
  RecordIndex record = 0;
  ContextPlaces forgotten;
  uint64_t start = 0;
  guarded([&] {
    if (const auto notify = before_teardown.load()) notify();
    start = cupti::begin_change(cupti::Change::kTeardown);
    forgotten = forget(owner);
    record = recorder().append<field::Teardown>(
        field::Record::teardown, [&](auto& body) { body.number(field::Teardown::owner, owner); });
  });
  const CUresult result = call();
  guarded([&] {
    const bool ended = result == CUDA_SUCCESS && has_ended();
    cupti::end_change(cupti::Change::kTeardown, start, ended);
    if (ended) return captures_ended_with(owner);
    recorder().retract(record);
    for (const auto& [context, place] : forgotten) remember(context, place);
  });
  return result;
}

// `call` returns whether a context has begun.
template <class Call>
bool maybe_beginning(Call call) {
  uint64_t start = 0;
  guarded([&] { start = cupti::begin_change(cupti::Change::kNewContext); });
  const bool began = call();
  guarded([&] { cupti::end_change(cupti::Change::kNewContext, start, began); });
  return began;
}

bool always() { return true; }

}  // namespace

std::optional<Place> place_of(CUcontext context) {
  auto& contexts = per_process<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  const auto known = contexts.live.find(context);
  return known == contexts.live.end() ? std::nullopt : std::optional(known->second);
}

void for_each_device_in_use(const std::function<void(CUdevice, CUcontext)>& visit) {
  auto& contexts = per_process<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  std::set<CUdevice> visited;
  for (const auto& [context, place] : contexts.live) {
    if (visited.insert(place.device).second) visit(place.device, context);
  }
}

CUresult create_context(const CUcontext* context, const std::function<CUresult()>& real) {
  const Acquiring call;
  CUresult result{};
  if (!maybe_beginning([&] { return (result = real()) == CUDA_SUCCESS; })) return result;
  Place place{.owner = Handle(*context).value};
  guarded([&] {
    driver().context_device(&place.device);  // a new context is made current
    remember(*context, place);
  });
  call.made(kContext, *context, 0, place);
  return result;
}

CUresult on_destroy_context(PFN_cuCtxDestroy_v4000 real, CUcontext context) {
  return maybe_ending(Handle(context).value, [&] { return real(context); }, always);
}

// It must be the current context, and stops being so only if this was its last use.
CUresult on_detach_context(PFN_cuCtxDetach_v2000 real, CUcontext context) {
  const auto has_ended = [&] {
    CUcontext current = nullptr;
    return driver().current_context(&current) != CUDA_SUCCESS || current != context;
  };
  return maybe_ending(Handle(context).value, [&] { return real(context); }, has_ended);
}

CUresult on_retain_primary_context(PFN_cuDevicePrimaryCtxRetain_v7000 real, CUcontext* context,
                                   CUdevice device) {
  const Acquiring call;
  CUresult result{};
  const bool is_new = maybe_beginning([&] {
    bool is_unknown = false;
    if ((result = real(context, device)) == CUDA_SUCCESS)
      guarded([&] { is_unknown = remember(*context, Place::primary(device)); });
    return is_unknown;
  });
  if (is_new) call.made(kContext, *context, 0, Place::primary(device));
  return result;
}

CUresult on_release_primary_context(PFN_cuDevicePrimaryCtxRelease_v11000 real, CUdevice device) {
  const auto has_ended = [&] {
    unsigned flags = 0;
    int active = 1;
    return driver().primary_context_state(device, &flags, &active) == CUDA_SUCCESS && !active;
  };
  return maybe_ending(Place::primary(device).owner, [&] { return real(device); }, has_ended);
}

CUresult on_reset_primary_context(PFN_cuDevicePrimaryCtxReset_v11000 real, CUdevice device) {
  return maybe_ending(Place::primary(device).owner, [&] { return real(device); }, always);
}

}  // namespace vramtrace::cuda
