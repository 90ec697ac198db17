// Each call is replayed to the handler that its hook would run, with a stand-in for the real
// function. A release is replayed as it begins, and all else once its result is known.
#include "tracer/sources/cuda/cupti/callbacks.h"

#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/sources/cuda/arrays.h"
#include "tracer/sources/cuda/code.h"
#include "tracer/sources/cuda/contexts.h"
#include "tracer/sources/cuda/cupti/library.h"
#include "tracer/sources/cuda/functions.h"
#include "tracer/sources/cuda/graphs.h"
#include "tracer/sources/cuda/memory.h"
#include "tracer/sources/cuda/stream_ordered.h"
#include "tracer/sources/cuda/virtual_memory.h"

namespace vramtrace::cupti {
namespace {

constinit thread_local CUresult replayed_result = CUDA_SUCCESS;

// CUPTI hands over the arguments as the members of a C struct, in order.
template <class Member>
Member take_member(const void* members, size_t& offset) {
  // NOLINTBEGIN(bugprone-sizeof-expression): handles are pointers
  offset = (offset + alignof(Member) - 1) / alignof(Member) * alignof(Member);
  Member member;
  memcpy(&member, static_cast<const char*>(members) + offset, sizeof member);
  offset += sizeof member;
  // NOLINTEND(bugprone-sizeof-expression)
  return member;
}

template <class... Arguments>
void replay_to(CUresult (*handler)(CUresult (*)(Arguments...), Arguments...), const void* members) {
  size_t offset = 0;
  CUresult (*stand_in)(Arguments...) = [](Arguments...) { return replayed_result; };
  std::apply(handler, std::tuple{stand_in, take_member<Arguments>(members, offset)...});
}

// Whether a context has ended shows only afterwards.
constexpr bool is_release(std::string_view name) {
  const auto has = [&](std::string_view word) { return name.find(word) != name.npos; };
  return !name.starts_with("cuCtx") && !has("PrimaryCtx") &&
         std::ranges::any_of(
             std::array{"Free", "Destroy", "Release", "Unmap", "Unregister", "Unload", "Close"},
             has);
}

struct Callback {
  void (*replay)(const void* members) = nullptr;
  bool is_release = false;
};

// The list names it, but it is not subscribed to.
template <class... Arguments>
CUresult on_get_proc_address(CUresult (*real)(Arguments...), Arguments... arguments) {
  return real(arguments...);
}

constexpr auto kCallbacks = [] {
  using namespace cuda;
  std::array<Callback, CUPTI_DRIVER_TRACE_CBID_SIZE> table;
#define X(name, suffix, version, ...)                                                     \
  table[CUPTI_DRIVER_TRACE_CBID_##name##suffix] = {                                       \
      [](const void* members) {                                                           \
        replay_to(static_cast<HandlerOf<PFN_##name##_v##version>>(__VA_ARGS__), members); \
      },                                                                                  \
      is_release(#name)};
#define STREAM(name, suffix, version, handler) \
  X(name, suffix, version, handler<false>) X(name, suffix##_ptsz, version, handler<true>)
  VRAMTRACE_DRIVER_FUNCTIONS(X, STREAM)
#undef X
#undef STREAM
  table[CUPTI_DRIVER_TRACE_CBID_cuInit] = table[CUPTI_DRIVER_TRACE_CBID_cuGetProcAddress] =
      table[CUPTI_DRIVER_TRACE_CBID_cuGetProcAddress_v2] = {};
  return table;
}();

void on_call(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= kCallbacks.size() || dormant) return;
  const Callback& callback = kCallbacks[id];
  const auto& call = *static_cast<const CUpti_CallbackData*>(details);
  if (!callback.replay) return;
  const bool begins = call.callbackSite == CUPTI_API_ENTER;
  replayed_result = begins ? CUDA_SUCCESS : *static_cast<CUresult*>(call.functionReturnValue);
  const RecordIndex release = std::exchange(cuda::last_release, 0);
  if (begins == callback.is_release) {
    callback.replay(call.functionParams);
  } else if (replayed_result != CUDA_SUCCESS && replayed_result != cuda::kHasShutDown) {
    guarded([&] { recorder().retract(release); });
  }
}

constinit std::atomic<CUpti_SubscriberHandle> subscriber = nullptr;
constinit decltype(&cuptiUnsubscribe) end_subscription = nullptr;

}  // namespace

std::string subscribe(const void* driver_function, int driver_version) {
  void* library = open_cupti(driver_function, driver_version);
  if (!library) return "libcupti was not found";
#define VRAMTRACE_FIND(name) reinterpret_cast<decltype(&name)>(find_in(library, #name))
  const auto begin_subscription = VRAMTRACE_FIND(cuptiSubscribe);
  const auto enable = VRAMTRACE_FIND(cuptiEnableCallback);
  end_subscription = VRAMTRACE_FIND(cuptiUnsubscribe);
#undef VRAMTRACE_FIND
  if (!begin_subscription || !enable || !end_subscription) return "libcupti has no callbacks";

  CUpti_SubscriberHandle handle = nullptr;
  const CUptiResult result = begin_subscription(&handle, on_call, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return "another tool is using it";
  if (result != CUPTI_SUCCESS) return "it failed to start, with error " + std::to_string(result);
  subscriber = handle;
  for (CUpti_CallbackId id = 0; id < kCallbacks.size(); ++id) {
    if (!kCallbacks[id].replay) continue;
    // An older CUPTI refuses the functions that came after it.
    const bool refused = enable(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, id) != CUPTI_SUCCESS;
    if (refused && id == CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2) {
      unsubscribe();
      return "it refused to report the driver's calls";
    }
  }
  return "";
}

bool unsubscribe() {
  CUpti_SubscriberHandle handle = subscriber.exchange(nullptr);
  if (handle) end_subscription(handle);
  return handle != nullptr;
}

}  // namespace vramtrace::cupti
