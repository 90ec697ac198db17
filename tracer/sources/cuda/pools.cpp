#include "tracer/sources/cuda/pools.h"

#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "tracer/core/loader.h"
#include "tracer/core/settings.h"
#include "tracer/sources/cuda/contexts.h"
#include "tracer/sources/cuda/driver.h"

namespace vramtrace::cuda {
namespace {

struct Pools {
  std::mutex mutex;
  std::map<std::pair<const CudaResource*, Place>, uint32_t> ids;
  std::set<CUdevice> devices;
};

void record_device(CUdevice device) {
  char name[128] = "";
  CUuuid uuid{};
  size_t total_bytes = 0;
  driver().device_name(name, sizeof name - 1, device);
  driver().device_total_memory(&total_bytes, device);
  const bool has_uuid = driver().device_uuid(&uuid, device) == CUDA_SUCCESS;
  const bool simulated = find_hidden("vramtrace_simulator") != nullptr;
  recorder().append<field::Device>(field::Record::device, [&](auto& body) {
    body.number(field::Device::ordinal, device);
    if (has_uuid) body.text(field::Device::uuid, {uuid.bytes, sizeof uuid.bytes});
    body.text(field::Device::name, name);
    body.number(field::Device::total_bytes, total_bytes);
    body.number(field::Device::simulated, simulated);
  });
}

}  // namespace

Place current_place() {
  CUcontext context = nullptr;
  driver().current_context(&context);
  if (const std::optional<Place> known = place_of(context)) return *known;
  CUdevice device = 0;
  driver().context_device(&device);
  // An attachment begins by noting the primary contexts, so this is another that was there already.
  if (context && settings().attached) return {device, Handle(context).value};
  return Place::primary(device);
}

// A thread mostly asks the same again, and then takes no lock.
uint32_t pool_in_current_place(const CudaResource& resource) {
  using Question = std::tuple<const CudaResource*, CUcontext, uint32_t, uint32_t>;
  static constinit thread_local Question last_question;
  static constinit thread_local uint32_t last_answer = 0;

  CUcontext context = nullptr;
  driver().current_context(&context);
  const Question question(&resource, context, context_changes, fork_generation);
  if (question != last_question) {
    last_answer = pool_for(resource, current_place());
    last_question = question;
  }
  return last_answer;
}

uint32_t pool_for(const CudaResource& resource, Place place) {
  if (!resource.dies_with_context) place.owner = 0;
  auto& pools = per_process<Pools>();
  std::unique_lock lock(pools.mutex);
  const std::pair key(&resource, place);
  if (const auto known = pools.ids.find(key); known != pools.ids.end()) return known->second;
  const bool is_new_device = pools.devices.insert(place.device).second;
  lock.unlock();

  if (is_new_device) record_device(place.device);
  const uint32_t id = recorder().define_pool(resource, place.device, place.owner);
  lock.lock();
  return pools.ids.emplace(key, id).first->second;
}

}  // namespace vramtrace::cuda
