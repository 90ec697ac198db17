#include "tracer/sources/level_zero/callbacks.h"

#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>

#include <string>
#include <vector>

#include "tracer/core/loader.h"
#include "tracer/sources/devices/events.h"

namespace vramtrace::level_zero {
namespace {

constexpr std::string_view kSource = "Level Zero";

constexpr Resource object(std::string_view name) {
  return devices::object(kSource, Space::kLevelZeroObjects, name);
}

constexpr Resource kMemory{.source = kSource, .space = Space::kLevelZeroMemory};
constexpr Resource kHostMemory{
    .source = kSource, .space = kMemory.space, .kind = field::MemoryKind::MEMORY_HOST};
constexpr Resource kPhysicalMemory{
    .source = kSource, .space = Space::kLevelZeroObjects, .by_handle = true};
constexpr Resource kImage = object("image"), kModule = object("module"),
                   kQueue = object("command queue"), kList = object("command list"),
                   kEventPool = object("event pool");

constinit void* library = nullptr;

#define VRAMTRACE_ZE(name) reinterpret_cast<decltype(&(name))>(find_in(library, #name))

devices::Description describe(ze_device_handle_t device) {
  ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  VRAMTRACE_ZE(zeDeviceGetProperties)(device, &properties);
  uint32_t count = 0;
  const auto get_memories = VRAMTRACE_ZE(zeDeviceGetMemoryProperties);
  get_memories(device, &count, nullptr);
  std::vector<ze_device_memory_properties_t> memories(
      count, {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES});
  get_memories(device, &count, memories.data());

  devices::Description description{properties.name};
  for (const auto& memory : memories) description.total_bytes += memory.totalSize;
  return description;
}

// `Call` is one of the tracing layer's structures, which point to each argument of a call.
template <class Call>
uint32_t device_of(const Call& call) {
  if constexpr (requires { call.phDevice; }) {
    if (ze_device_handle_t device = *call.phDevice) {
      return devices::ordinal_of(device, [&] { return describe(device); });
    }
  }
  return devices::latest_ordinal();
}

template <class Call>
uint64_t bytes_of(const Call& call) {
  if constexpr (requires { call.psize; }) return *call.psize;
  if constexpr (requires { (*call.pdesc)->size; }) return (*call.pdesc)->size;
  return 0;
}

class Callbacks {
 public:
  explicit Callbacks(zel_tracer_handle_t tracer) : tracer_(tracer) {}

  template <const Resource& Kind, auto Made>
  void acquires(const char* function) {
    add(function, ZEL_REGISTER_EPILOGUE, after_acquiring<Kind, Made>(Made));
  }

  template <const Resource& Kind, auto Released>
  void releases(const char* function) {
    add(function, ZEL_REGISTER_PROLOGUE, before_releasing<Kind, Released>(Released));
    add(
        function, ZEL_REGISTER_EPILOGUE, +[](void*, ze_result_t result, void*, void** release) {
          devices::released(reinterpret_cast<RecordIndex>(*release), result);
        });
  }

  [[nodiscard]] bool are_complete() const { return complete_; }

 private:
  template <const Resource& Kind, auto Made, class Member, class Call>
  static auto after_acquiring(Member Call::*) {
    return +[](Call* call, ze_result_t result, void*, void**) {
      guarded([&] {
        if (result == ZE_RESULT_SUCCESS) {
          devices::made(Kind, device_of(*call), **(call->*Made), bytes_of(*call));
        } else if (result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY) {
          devices::refused(Kind, device_of(*call), bytes_of(*call));
        }
      });
    };
  }

  template <const Resource& Kind, auto Released, class Member, class Call>
  static auto before_releasing(Member Call::*) {
    return +[](Call* call, ze_result_t, void*, void** release) {
      *release = reinterpret_cast<void*>(devices::releasing(Kind, *(call->*Released)));
    };
  }

  template <class Callback>
  void add(const std::string& function, zel_tracer_reg_t when, Callback callback) {
    using Register = ze_result_t (*)(zel_tracer_handle_t, zel_tracer_reg_t, Callback);
    const std::string name = "zelTracer" + function + "RegisterCallback";
    const auto enrol = reinterpret_cast<Register>(find_in(library, name.c_str()));
    complete_ &= enrol && enrol(tracer_, when, callback) == ZE_RESULT_SUCCESS;
  }

  zel_tracer_handle_t tracer_;
  bool complete_ = true;
};

void watch_memory(Callbacks& ze) {
  ze.acquires<kMemory, &ze_mem_alloc_device_params_t::ppptr>("MemAllocDevice");
  ze.acquires<kMemory, &ze_mem_alloc_shared_params_t::ppptr>("MemAllocShared");
  ze.acquires<kHostMemory, &ze_mem_alloc_host_params_t::ppptr>("MemAllocHost");
  ze.releases<kMemory, &ze_mem_free_params_t::pptr>("MemFree");
  ze.releases<kMemory, &ze_mem_free_ext_params_t::pptr>("MemFreeExt");
  ze.acquires<kPhysicalMemory, &ze_physical_mem_create_params_t::pphPhysicalMemory>(
      "PhysicalMemCreate");
  ze.releases<kPhysicalMemory, &ze_physical_mem_destroy_params_t::phPhysicalMemory>(
      "PhysicalMemDestroy");
}

void watch_objects(Callbacks& ze) {
  ze.acquires<kImage, &ze_image_create_params_t::pphImage>("ImageCreate");
  ze.releases<kImage, &ze_image_destroy_params_t::phImage>("ImageDestroy");
  ze.acquires<kModule, &ze_module_create_params_t::pphModule>("ModuleCreate");
  ze.releases<kModule, &ze_module_destroy_params_t::phModule>("ModuleDestroy");
  ze.acquires<kQueue, &ze_command_queue_create_params_t::pphCommandQueue>("CommandQueueCreate");
  ze.releases<kQueue, &ze_command_queue_destroy_params_t::phCommandQueue>("CommandQueueDestroy");
  ze.acquires<kList, &ze_command_list_create_params_t::pphCommandList>("CommandListCreate");
  ze.acquires<kList, &ze_command_list_create_immediate_params_t::pphCommandList>(
      "CommandListCreateImmediate");
  ze.releases<kList, &ze_command_list_destroy_params_t::phCommandList>("CommandListDestroy");
  ze.acquires<kEventPool, &ze_event_pool_create_params_t::pphEventPool>("EventPoolCreate");
  ze.releases<kEventPool, &ze_event_pool_destroy_params_t::phEventPool>("EventPoolDestroy");
}

}  // namespace

bool attach(void* loader) {
  library = loader;
  const auto create = VRAMTRACE_ZE(zelTracerCreate);
  const auto enable = VRAMTRACE_ZE(zelTracerSetEnabled);
  const zel_tracer_desc_t description{.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC,
                                      .pUserData = loader};  // unused, but it may not be null
  zel_tracer_handle_t tracer = nullptr;
  if (!create || !enable || create(&description, &tracer) != ZE_RESULT_SUCCESS) return false;
  Callbacks callbacks(tracer);
  watch_memory(callbacks);
  watch_objects(callbacks);
  return callbacks.are_complete() && enable(tracer, true) == ZE_RESULT_SUCCESS;
}

}  // namespace vramtrace::level_zero
