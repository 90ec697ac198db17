#include "tracer/sources/cuda/cupti/other_clients.h"

#include <algorithm>
#include <array>

#include <cupti_result.h>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/sources/cuda/cupti/session.h"

#define VRAMTRACE_CLIENT_BEGINNINGS(X) \
  X(cuptiSubscribe)                    \
  X(cuptiSubscribe_v2)                 \
  X(cuptiActivityEnable)               \
  X(cuptiActivityRegisterCallbacks)    \
  X(cuptiActivityRegisterTimestampCallback)

namespace vramtrace::cupti {
namespace {

CUptiResult no_cupti() { return CUPTI_ERROR_NOT_INITIALIZED; }

// The caller may have another copy of the library than ours.
void* give_way_to(const Call& call, const char* symbol) {
  guarded(give_way);
  void* real = find_for_caller(call.return_address, symbol);
  return real ? real : reinterpret_cast<void*>(no_cupti);
}

}  // namespace

bool begins_a_client(std::string_view symbol) {
#define X(name) #name,
  return std::ranges::count(std::array{VRAMTRACE_CLIENT_BEGINNINGS(X)}, symbol) > 0;
#undef X
}

#define X(name) VRAMTRACE_DETOUR(name, [](const Call& call) { return give_way_to(call, #name); })
VRAMTRACE_CLIENT_BEGINNINGS(X)
#undef X

}  // namespace vramtrace::cupti
