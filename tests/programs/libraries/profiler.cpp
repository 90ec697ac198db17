// A program's own client of CUPTI. It prints how many memory records some work gives it.
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <dlfcn.h>

#include <atomic>
#include <chrono>

#include "../check.h"

namespace {

std::atomic<int> records = 0;

void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = 1 << 20;
  *buffer = static_cast<uint8_t*>(malloc(*size));
  *most_records = 0;
}

// It expects CUPTI's default clock.
void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
  using namespace std::chrono;
  const nanoseconds a_minute_ago = system_clock::now().time_since_epoch() - 1min;
  CUpti_Activity* each = nullptr;
  while (cuptiActivityGetNextRecord(buffer, filled, &each) == CUPTI_SUCCESS) {
    CHECK(each->kind == CUPTI_ACTIVITY_KIND_MEMORY2);
    CHECK(nanoseconds(reinterpret_cast<CUpti_ActivityMemory3*>(each)->timestamp) > a_minute_ago);
    ++records;
  }
  free(buffer);
}

void subscribe_with(decltype(&cuptiSubscribe) subscribe) {
  CUpti_SubscriberHandle handle = nullptr;
  OK(subscribe(
      &handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr));
}

}  // namespace

extern "C" {

void never_subscribes(void (*work)()) {
  OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2));
  OK(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
  work();
  OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMORY2));
  printf("%d records\n", records.load());
}

void subscribes(void (*work)()) {
  subscribe_with(cuptiSubscribe);
  never_subscribes(work);
}

void subscribes_by_dlsym(void (*work)()) {
  Dl_info cupti{};
  CHECK(dladdr(reinterpret_cast<void*>(cuptiActivityFlushAll), &cupti));
  void* subscribe = dlsym(dlopen(cupti.dli_fname, RTLD_NOW), "cuptiSubscribe");
  subscribe_with(reinterpret_cast<decltype(&cuptiSubscribe)>(subscribe));
  never_subscribes(work);
}
}
