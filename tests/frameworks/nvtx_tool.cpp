// Another NVTX tool. It prints what it is told, and follows its handles as pointers.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

const char* text_of(const nvtxEventAttributes_t* attributes) {
  return attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE ? "wide" : attributes->message.ascii;
}

char* keep(const char* text) { return strdup(text); }
char* keep_in(const char*, const char* text) { return strdup(text); }
char* keep_wide_in(const char*, const wchar_t*) { return strdup("wide"); }
void mark(const char* text) { printf("tool: mark %s\n", text); }
int push(const char* text) { return printf("tool: push %s\n", text); }
int pop() { return printf("tool: pop\n"); }
void end(const char* range) { printf("tool: end %s\n", range ? range : "unknown"); }
int push_in(const char* domain, const nvtxEventAttributes_t* attributes) {
  return printf("tool: push %s in %s\n", text_of(attributes), domain ? domain : "default");
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* table = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  const auto set = [&](NvtxCallbackModule module, int id, auto* function) {
    NvtxFunctionTable slots = nullptr;
    table->GetModuleFunctionTable(module, &slots, nullptr);
    *slots[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_MarkA, mark);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, pop);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartA, keep);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeEnd, end);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateA, keep);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, keep_in);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringW, keep_wide_in);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, push_in);
  return getenv("TOOL_DECLINES") ? 0 : 1;
}

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>

extern "C" int InitializeInjectionNvtxExtension(void* info) {
  auto* module = static_cast<nvtxExtModuleInfo_t*>(info);
  const auto set = [&](int id, auto* function) {
    module->segments->functionSlots[id] = reinterpret_cast<intptr_t>(function);
  };
  set(
      NVTX3EXT_CBID_nvtxMemHeapRegister,
      +[](void*, const nvtxMemHeapDesc_t* heap) { return strdup(heap->message.ascii); });
  set(
      NVTX3EXT_CBID_nvtxMemHeapUnregister,
      +[](void*, const char* heap) { printf("tool: end of heap %s\n", heap); });
  set(
      NVTX3EXT_CBID_nvtxMemRegionsRegister, +[](void*, const nvtxMemRegionsRegisterBatch_t* batch) {
        *batch->regionHandleElementsOut = static_cast<nvtxMemRegionHandle_t>(malloc(1));
        printf("tool: region of heap %s\n", reinterpret_cast<const char*>(batch->heap));
      });
  puts("tool: extension");
  return getenv("TOOL_DECLINES") ? 0 : 1;
}
#endif
