#include "tracer/adapters/nvtx/injection.h"

#include <functional>
#include <map>

#include "tracer/adapters/nvtx/loader.h"
#include "tracer/adapters/nvtx/memory.h"
#include "tracer/adapters/nvtx/names.h"
#include "tracer/adapters/nvtx/ranges.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/core/true_environment.h"

namespace vramtrace::nvtx {
namespace {

// The handlers. `next` is the other tool's function or a stand-in, and its handles are the ones
// that the program gets, so the calls that we do not hook need no translation.

using Attributes = const nvtxEventAttributes_t*;

template <class Text, class... InDomain>
int on_push(int (*next)(InDomain..., Text), InDomain... domain, Text text) {
  const int depth = next(domain..., text);
  guarded([&] { push_range(Domain{domain...}, name_of(text)); });
  return depth;
}

template <class... InDomain>
int on_pop(int (*next)(InDomain...), InDomain... domain) {
  guarded([&] { pop_range(Domain{domain...}); });
  return next(domain...);
}

template <class Text, class... InDomain>
nvtxRangeId_t on_start(nvtxRangeId_t (*next)(InDomain..., Text), InDomain... domain, Text text) {
  nvtxRangeId_t id = next(domain..., text);
  guarded([&] { id = start_range(Domain{domain...}, name_of(text), id); });
  return id;
}

template <class... InDomain>
void on_end(void (*next)(InDomain..., nvtxRangeId_t), InDomain... domain, nvtxRangeId_t id) {
  guarded([&] { id = end_range(Domain{domain...}, id); });
  next(domain..., id);
}

template <class Text>
nvtxStringHandle_t on_register(nvtxStringHandle_t (*next)(nvtxDomainHandle_t, Text),
                               nvtxDomainHandle_t domain, Text text) {
  nvtxStringHandle_t handle = next(domain, text);
  guarded([&] { register_name(handle, name_of(text)); });
  return handle;
}

// The stand-ins. Where we need nothing, they return what NVTX does when it has no tool.

constexpr auto kNoDepth = [](auto...) -> int { return NVTX_NO_PUSH_POP_TRACKING; };
constexpr auto kNoId = [](auto...) -> nvtxRangeId_t { return 0; };
constexpr auto kNothing = [](auto...) {};

// The same text gives the same handle, in every copy of NVTX.
template <class Text>
nvtxDomainHandle_t new_domain(Text text) {
  size_t handle = 0;
  guarded([&] { handle = std::hash<std::string>()(name_of(text)); });
  return reinterpret_cast<nvtxDomainHandle_t>(handle);
}

template <class Text>
nvtxStringHandle_t new_string(nvtxDomainHandle_t, Text text) {
  return reinterpret_cast<nvtxStringHandle_t>(new_domain(text));
}

// The function pointers through which one copy of NVTX calls its tool.
class Slots {
 public:
  explicit Slots(NvtxGetExportTableFunc_t get_table) {
    const auto* table =
        static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
    for (int module = NVTX_CB_MODULE_CORE; table && module < NVTX_CB_MODULE_SIZE; ++module) {
      NvtxFunctionTable slots = nullptr;
      unsigned count = 0;
      if (!table->GetModuleFunctionTable(NvtxCallbackModule(module), &slots, &count)) continue;
      for (unsigned id = 0; id < count; ++id) {
        if (slots[id]) slots_[{module, id}] = {slots[id], *slots[id]};
      }
    }
  }

  void undo_changes() {
    for (const auto& [key, slot] : slots_) *slot.function = slot.at_first;
  }

  // Puts in the slot the other tool's function, or else `stand_in`, as wrapped by `wrap`.
  template <class Id, class StandIn>
  void fill(Id id, StandIn* stand_in, void* (*wrap)(void*) = nullptr) {
    const int module =
        std::is_same_v<Id, NvtxCallbackIdCore> ? NVTX_CB_MODULE_CORE : NVTX_CB_MODULE_CORE2;
    const auto found = slots_.find({module, id});
    if (found == slots_.end()) return;
    const auto [function, at_first] = found->second;
    void* next = *function && *function != at_first ? reinterpret_cast<void*>(*function)
                                                    : reinterpret_cast<void*>(stand_in);
    void* wrapped = wrap ? wrap(next) : nullptr;
    *function = reinterpret_cast<NvtxFunctionPointer>(wrapped ? wrapped : next);
  }

  template <auto Handler, class Id>
  void fill(Id id, typename Hook<Handler>::Function stand_in) {
    fill(id, stand_in, Hook<Handler>::wrap);
  }

 private:
  struct Slot {
    NvtxFunctionPointer* function;
    NvtxFunctionPointer at_first;
  };
  std::map<std::pair<int, unsigned>, Slot> slots_;
};

void install_hooks(Slots& slots) {
  using Ascii = const char*;
  using Wide = const wchar_t*;
  using In = nvtxDomainHandle_t;
  slots.fill<&on_push<Ascii>>(NVTX_CBID_CORE_RangePushA, kNoDepth);
  slots.fill<&on_push<Wide>>(NVTX_CBID_CORE_RangePushW, kNoDepth);
  slots.fill<&on_push<Attributes>>(NVTX_CBID_CORE_RangePushEx, kNoDepth);
  slots.fill<&on_pop<>>(NVTX_CBID_CORE_RangePop, kNoDepth);
  slots.fill<&on_start<Ascii>>(NVTX_CBID_CORE_RangeStartA, kNoId);
  slots.fill<&on_start<Wide>>(NVTX_CBID_CORE_RangeStartW, kNoId);
  slots.fill<&on_start<Attributes>>(NVTX_CBID_CORE_RangeStartEx, kNoId);
  slots.fill<&on_end<>>(NVTX_CBID_CORE_RangeEnd, kNothing);
  slots.fill<&on_push<Attributes, In>>(NVTX_CBID_CORE2_DomainRangePushEx, kNoDepth);
  slots.fill<&on_pop<In>>(NVTX_CBID_CORE2_DomainRangePop, kNoDepth);
  slots.fill<&on_start<Attributes, In>>(NVTX_CBID_CORE2_DomainRangeStartEx, kNoId);
  slots.fill<&on_end<In>>(NVTX_CBID_CORE2_DomainRangeEnd, kNothing);
  slots.fill<&on_register<Ascii>>(NVTX_CBID_CORE2_DomainRegisterStringA, new_string<Ascii>);
  slots.fill<&on_register<Wide>>(NVTX_CBID_CORE2_DomainRegisterStringW, new_string<Wide>);
  slots.fill(NVTX_CBID_CORE2_DomainCreateA, new_domain<Ascii>);
  slots.fill(NVTX_CBID_CORE2_DomainCreateW, new_domain<Wide>);
}

// An entry point of the tool that NVTX would have loaded in our place, or null.
void* other_tools(const char* entry_point) {
  void* function = nullptr;
  guarded([&] {
    const char* path = true_value_of(kToolVariable);
    void* library = path && *path ? open_library(path) : nullptr;
    if (library) function = find_in(library, entry_point);
  });
  return is_our_code(function) ? nullptr : function;
}

int attach(NvtxGetExportTableFunc_t get_table) {
  Slots* slots = nullptr;  // no destructor in this frame, which the other tool may throw through
  guarded([&] { slots = has_spec() ? new Slots(get_table) : nullptr; });
  const auto other =
      reinterpret_cast<NvtxInitializeInjectionNvtxFunc_t>(other_tools("InitializeInjectionNvtx2"));
  const bool other_attached = other && other(get_table) != 0;
  if (!slots) return other_attached;
  guarded([&] {
    if (!other_attached) slots->undo_changes();
    install_hooks(*slots);
    delete slots;
  });
  return 1;
}

int attach_to_memory(void* module) {
  return pools::attach_to_memory_extension(module, other_tools("InitializeInjectionNvtxExtension"));
}

// NVTX's other extensions, such as payloads and counters, are the other tool's business alone.
void* choose_extension_tool(const Call& call) {
  if (pools::is_memory_extension(call.argument<const void*>(0))) {
    return reinterpret_cast<void*>(attach_to_memory);
  }
  void* other = other_tools("InitializeInjectionNvtxExtension");
  return other ? other : reinterpret_cast<void*>(+[] { return 0; });
}

}  // namespace

const char* answer_getenv(const char* variable) {
  const char* path = true_value_of(variable);
  const void* caller = __builtin_return_address(0);  // getenv jumped here
  guarded([&] {
    if (!has_spec() && !is_extension_loader(caller)) return;
    path = library_path_of(reinterpret_cast<void*>(attach)).data();
  });
  return path;
}

}  // namespace vramtrace::nvtx

VRAMTRACE_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  return vramtrace::nvtx::attach(get_table);
}

VRAMTRACE_DETOUR(InitializeInjectionNvtxExtension, vramtrace::nvtx::choose_extension_tool)
