// Eight runs on Level Zero, under a tracer of the program's own. The argument names a flaw.
#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>
#include <vramtrace.h>

#include <cstdio>
#include <string>

namespace {

int calls_seen = 0;

void count_calls() {
  const zel_tracer_desc_t description{.pUserData = &calls_seen};
  zel_tracer_handle_t tracer = nullptr;
  if (zelTracerCreate(&description, &tracer) != ZE_RESULT_SUCCESS) return;
  zelTracerMemAllocHostRegisterCallback(tracer, ZEL_REGISTER_EPILOGUE,
                                        [](auto...) { ++calls_seen; });
  zelTracerSetEnabled(tracer, true);
}

}  // namespace

int main(int, char** arguments) {
  const std::string flaw = arguments[1];
  if (zeInit(0) != ZE_RESULT_SUCCESS) return 2;
  count_calls();
  uint32_t one = 1;
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;
  const ze_context_desc_t plain{};
  zeDriverGet(&one, &driver);
  zeDeviceGet(driver, &one, &device);
  zeContextCreate(driver, &plain, &context);

  const ze_device_mem_alloc_desc_t on_device{};
  const ze_host_mem_alloc_desc_t on_host{};
  const ze_memory_free_ext_desc_t policy{};
  const ze_command_queue_desc_t queue{};
  for (int count = 0; count < 8; ++count) {
    const vramtrace::Run run("step");
    void *block = nullptr, *shared = nullptr, *pinned = nullptr;
    ze_command_list_handle_t list = nullptr;
    zeMemAllocDevice(context, &on_device, 1000, 0, device, &block);  // leaks: memory
    zeMemAllocShared(context, &on_device, &on_host, 2000, 0, device, &shared);
    zeMemAllocHost(context, &on_host, 3000, 0, &pinned);
    zeCommandListCreateImmediate(context, device, &queue, &list);  // leaks: list
    zeMemFree(context, &one);                                      // which the driver rejects
    if (flaw == "refused") {
      return zeMemAllocDevice(context, &on_device, size_t{1} << 30, 0, device, &block) != 0;
    }
    if (flaw != "memory") zeMemFree(context, block);
    if (flaw != "list") zeCommandListDestroy(list);
    zeMemFreeExt(context, &policy, shared);
    zeMemFree(context, pinned);
  }
  printf("%d calls seen\n", calls_seen);
}
