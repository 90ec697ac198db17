// CUPTI's activity API, for memory records only, and its callbacks, for driver calls only.
#include <cupti_callbacks.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

#include "common/generated.h"
#include "cupti/buffers.h"
#include "cupti/callbacks.h"

using namespace sim;

namespace {

constexpr uint32_t kDropPeriod = 7;

std::string setting(const char* name) {
  const char* text = std::getenv(name);
  return text ? text : "";
}

struct State {
  const pid_t process = getpid();
  Buffers buffers{setting("VRAMTRACE_SIM_SEED")};
  std::atomic<CUpti_TimestampCallbackFunc> clock = nullptr;
  std::atomic<bool> memory_enabled = false, pools_enabled = false;
  std::atomic<bool> lossy = false;
  std::atomic<bool> subscribed = false;
  std::atomic<size_t> dropped = 0;
  uint32_t made = 0;  // guarded by the driver's lock

  std::atomic<bool>& enabled(CUpti_ActivityKind kind) {
    return kind == CUPTI_ACTIVITY_KIND_MEMORY2 ? memory_enabled : pools_enabled;
  }
};

[[noreturn]] void abort_in_forked_child() {
  std::fputs("vramtrace simulator: CUPTI was called in a forked child, where NVIDIA's may hang\n",
             stderr);
  std::abort();
}

// Never destroyed: records are made and flushed while the process exits.
State& state() {
  static State* const instance = new State;
  if (instance->process != getpid()) abort_in_forked_child();
  return *instance;
}

// The driver knows of a fork that came before the first call here.
bool has_driver() {
  state();
  const auto is_forked = SIM_FIND_IN_DRIVER(vramtrace_sim_is_forked);
  if (is_forked && is_forked()) abort_in_forked_child();
  return is_forked != nullptr;
}

uint64_t now() {
  if (const auto clock = state().clock.load()) return clock();
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

void observe(const Activity& activity) {
  State& cupti = state();
  if (!cupti.enabled(kind_of(activity))) return;
  if (activity.operation == Activity::kReleased && activity.stream &&
      (!activity.pool || activity.pool->exporter != 0)) {
    std::fputs(
        "vramtrace simulator: cuMemFreeAsync took a foreign block, where CUPTI 13.0 crashes\n",
        stderr);
    std::abort();
  }
  const Record record = to_record(activity, now(), ++cupti.made);
  if ((cupti.lossy && cupti.made % kDropPeriod == 0) || !cupti.buffers.add(record)) ++cupti.dropped;
}

CUpti_SubscriberHandle only_subscriber() {
  return reinterpret_cast<CUpti_SubscriberHandle>(&state());
}

bool is_subscribed(CUpti_SubscriberHandle subscriber) {
  return subscriber == only_subscriber() && state().subscribed;
}

template <class T>
CUptiResult give(T* destination, T value) {
  if (!destination) return CUPTI_ERROR_INVALID_PARAMETER;
  *destination = value;
  return CUPTI_SUCCESS;
}

}  // namespace

extern "C" {

// These work without a driver, as NVIDIA's do.

CUptiResult cuptiGetVersion(uint32_t* version) {
  has_driver();
  return give(version, uint32_t{CUPTI_API_VERSION});
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  const sim_status_name* row = sim_status_names;
  while (row->name && row->status != result) ++row;
  return row->name ? give(text, row->name) : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) { return give(timestamp, now()); }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (!request || !complete) return CUPTI_ERROR_INVALID_PARAMETER;
  state().buffers.set_callbacks(request, complete);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes,
                                       CUpti_Activity** record) {
  if (!buffer || !record) return CUPTI_ERROR_INVALID_PARAMETER;
  const size_t offset =
      *record ? reinterpret_cast<uint8_t*>(*record) - buffer + record_bytes((*record)->kind) : 0;
  if (offset + sizeof(CUpti_Activity) > valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  auto* next = reinterpret_cast<CUpti_Activity*>(buffer + offset);
  const size_t bytes = record_bytes(next->kind);
  return bytes == 0 || offset + bytes > valid_bytes ? CUPTI_ERROR_INVALID_KIND : give(record, next);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  return dropped ? give(dropped, state().dropped.exchange(0)) : CUPTI_ERROR_INVALID_PARAMETER;
}

// These need it.

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (!has_driver()) return CUPTI_ERROR_NOT_INITIALIZED;
  if (!clock) return CUPTI_ERROR_INVALID_PARAMETER;
  state().clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::string fault = setting("VRAMTRACE_SIM_CUPTI");
  if (!has_driver() || fault == "fail") return CUPTI_ERROR_NOT_INITIALIZED;
  if (!fault.empty() && fault != "drop") {
    std::fprintf(stderr, "vramtrace simulator: VRAMTRACE_SIM_CUPTI is '%s', not fail or drop\n",
                 fault.c_str());
    return CUPTI_ERROR_NOT_INITIALIZED;
  }
  if (record_bytes(kind) == 0) return CUPTI_ERROR_NOT_COMPATIBLE;
  state().lossy = fault == "drop";
  state().enabled(kind) = true;
  SIM_FIND_IN_DRIVER(vramtrace_sim_observe)(observe);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  if (!has_driver()) return CUPTI_ERROR_NOT_INITIALIZED;
  if (record_bytes(kind) != 0) state().enabled(kind) = false;
  return CUPTI_SUCCESS;
}

// No record is ever incomplete, so a forced flush is like any other.
CUptiResult cuptiActivityFlushAll(uint32_t) {
  if (!has_driver()) return CUPTI_ERROR_NOT_INITIALIZED;
  if (!state().buffers.has_callbacks()) return CUPTI_ERROR_INVALID_OPERATION;
  SIM_FIND_IN_DRIVER(vramtrace_sim_count_flush)();
  state().buffers.flush();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                           void* user_data) {
  if (!has_driver()) return CUPTI_ERROR_NOT_INITIALIZED;
  if (!subscriber) return CUPTI_ERROR_INVALID_PARAMETER;
  if (state().subscribed.exchange(true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  deliver_calls_to(callback, user_data);
  return give(subscriber, only_subscriber());
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  if (!has_driver()) return CUPTI_ERROR_NOT_INITIALIZED;
  if (!is_subscribed(subscriber)) return CUPTI_ERROR_INVALID_PARAMETER;
  deliver_calls_to(nullptr, nullptr);
  state().subscribed = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const bool valid = is_subscribed(subscriber) &&
                     (domain != CUPTI_CB_DOMAIN_DRIVER_API || enable_call(id, enable != 0));
  return valid ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain) {
  if (!is_subscribed(subscriber)) return CUPTI_ERROR_INVALID_PARAMETER;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) enable_all_calls(enable != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber) {
  return cuptiEnableDomain(enable, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
}

CUptiResult cuptiFinalize() {
  if (!has_driver()) return CUPTI_ERROR_NOT_INITIALIZED;
  State& cupti = state();
  SIM_FIND_IN_DRIVER(vramtrace_sim_observe)(nullptr);
  deliver_calls_to(nullptr, nullptr);
  cupti.buffers.flush();
  cupti.buffers.set_callbacks(nullptr, nullptr);
  cupti.memory_enabled = cupti.pools_enabled = cupti.subscribed = false;
  cupti.clock = nullptr;
  cupti.dropped = cupti.made = 0;
  return CUPTI_SUCCESS;
}

}  // extern "C"
