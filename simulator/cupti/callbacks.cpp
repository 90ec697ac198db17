#include "cupti/callbacks.h"

#include <cupti_driver_cbid.h>

#include <atomic>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/driver_link.h"

namespace sim {
namespace {

std::atomic<CUpti_CallbackFunc> subscribers_callback;
std::atomic<void*> subscribers_data;
std::atomic<bool> enabled_calls[CUPTI_DRIVER_TRACE_CBID_SIZE];
std::atomic<uint32_t> last_correlation;
decltype(&cuCtxGetCurrent) current_context;
thread_local bool in_callback = false;

using CallIds = std::unordered_map<std::string_view, CUpti_CallbackId>;

const CallIds::value_type* identify(const sim_call& call) {
  static const CallIds& ids = *[] {
    auto* all = new CallIds;
    for (const sim_status_name* row = sim_callback_ids; row->name; ++row) {
      all->emplace(row->name + std::string_view("CUPTI_DRIVER_TRACE_CBID_").size(), row->status);
    }
    return all;
  }();
  auto id = ids.find(call.name);
  for (const char* suffix : {"_ptsz", "_ptds"}) {
    if (!call.per_thread) break;
    if (const auto twin = ids.find(std::string(call.name) + suffix); twin != ids.end()) id = twin;
  }
  return id == ids.end() ? nullptr : &*id;
}

void observe_call(sim_call* call) {
  const CUpti_CallbackFunc callback = subscribers_callback;
  const auto* id = callback && !in_callback ? identify(*call) : nullptr;
  if (!id || !enabled_calls[id->second]) return;
  auto& [correlation, correlation_data] = call->observers_data;
  if (!call->has_returned) correlation = ++last_correlation;

  in_callback = true;
  CUpti_CallbackData data{};
  data.callbackSite = call->has_returned ? CUPTI_API_EXIT : CUPTI_API_ENTER;
  data.functionName = id->first.data();
  data.functionParams = call->parameters;
  data.functionReturnValue = &call->result;
  data.correlationData = &correlation_data;
  data.correlationId = correlation;
  current_context(&data.context);
  callback(subscribers_data, CUPTI_CB_DOMAIN_DRIVER_API, id->second, &data);
  in_callback = false;
}

}  // namespace

void deliver_calls_to(CUpti_CallbackFunc callback, void* user_data) {
  enable_all_calls(false);
  if (!current_context) current_context = SIM_FIND_IN_DRIVER(cuCtxGetCurrent);
  subscribers_data = user_data;
  subscribers_callback = callback;
  SIM_FIND_IN_DRIVER(vramtrace_sim_observe_calls)(callback ? observe_call : nullptr);
}

bool enable_call(CUpti_CallbackId id, bool enable) {
  if (id == CUPTI_DRIVER_TRACE_CBID_INVALID || id >= std::size(enabled_calls)) return false;
  enabled_calls[id] = enable;
  return true;
}

void enable_all_calls(bool enable) {
  for (std::atomic<bool>& each : enabled_calls) each = enable;
}

}  // namespace sim
