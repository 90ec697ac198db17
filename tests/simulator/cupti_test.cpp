// CUPTI's memory records. Built once for each CUDA major.
#include <cuda_runtime_api.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "binary.h"
#include "fixture.h"

namespace {

// Newer layouts only append to these.
using MemoryRecord = CUpti_ActivityMemory3;
using PoolRecord = CUpti_ActivityMemoryPool2;

class Cupti : public InContext {
 protected:
  void SetUp() override {
    InContext::SetUp();
    memory_.clear();
    pools_.clear();
    buffer_bytes_ = kMiB;
    delivered_ = false;
    ASSERT_OK(cuptiActivityRegisterCallbacks(lend, take_back));
    ASSERT_OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2));
    ASSERT_OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY_POOL));
  }

  void TearDown() override {
    unsetenv("VRAMTRACE_SIM_CUPTI");
    EXPECT_OK(cuptiFinalize());
    EXPECT_OK(cudaDeviceReset());
    InContext::TearDown();
  }

  static void lend(uint8_t** buffer, size_t* bytes, size_t* max_records) {
    *buffer = buffer_bytes_ ? new uint8_t[buffer_bytes_] : nullptr;
    *bytes = buffer_bytes_;
    *max_records = 0;
  }

  static void take_back(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
    CUpti_Activity* record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
      if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
        memory_.push_back(*reinterpret_cast<MemoryRecord*>(record));
      } else {
        pools_.push_back(*reinterpret_cast<PoolRecord*>(record));
      }
    }
    delete[] buffer;
    delivered_ = true;
  }

  static constexpr auto kByTime = [](const auto& a, const auto& b) {
    return a.timestamp < b.timestamp;
  };

  static void flush_and_sort() {
    EXPECT_OK(cuptiActivityFlushAll(0));
    std::sort(memory_.begin(), memory_.end(), kByTime);
    std::sort(pools_.begin(), pools_.end(), kByTime);
  }

  static size_t dropped() {
    size_t count = 0;
    EXPECT_OK(cuptiActivityGetNumDroppedRecords(nullptr, 0, &count));
    return count;
  }

  static void allocate_blocks(int count) {
    for (int i = 0; i < count; ++i) allocate(1);
  }

  inline static std::vector<MemoryRecord> memory_;
  inline static std::vector<PoolRecord> pools_;
  inline static size_t buffer_bytes_;
  inline static std::atomic<bool> delivered_;
};

TEST_F(Cupti, CallsItsSubscriberAroundEachEnabledCall) {
  struct Parameters {  // cuMemAlloc_v2_params in generated_cuda_meta.h
    CUdeviceptr* address;
    size_t bytes;
  };
  static std::vector<std::string> heard;
  const auto listen = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void* details) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(details);
    const auto& [address, bytes] = *static_cast<const Parameters*>(call.functionParams);
    heard.push_back(std::string(call.functionName) + " " + std::to_string(bytes) +
                    (call.callbackSite == CUPTI_API_ENTER ? " in" : " out") +
                    (*address ? " made" : ""));
  };
  CUpti_SubscriberHandle subscriber = nullptr;
  ASSERT_OK(cuptiSubscribe(&subscriber, listen, nullptr));
  ASSERT_OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2));
  CUdeviceptr address = 0;
  EXPECT_OK(cuMemAlloc(&address, 24));
  EXPECT_OK(cuMemFree(address));
  EXPECT_OK(cuptiUnsubscribe(subscriber));
  EXPECT_OK(cuMemAlloc(&address, 48));
  EXPECT_OK(cuMemFree(address));
  EXPECT_EQ(heard, (std::vector<std::string>{"cuMemAlloc_v2 24 in", "cuMemAlloc_v2 24 out made"}));
}

TEST_F(Cupti, HasItsHeadersVersionAndOneSubscriber) {
  uint32_t version = 0;
  const char* text = nullptr;
  CUpti_SubscriberHandle first = nullptr, second = nullptr;
  EXPECT_OK(cuptiGetVersion(&version));
  EXPECT_EQ(version, CUPTI_API_VERSION);
  EXPECT_OK(cuptiGetResultString(CUPTI_ERROR_NOT_INITIALIZED, &text));
  EXPECT_STREQ(text, "CUPTI_ERROR_NOT_INITIALIZED");
  EXPECT_OK(cuptiSubscribe(&first, nullptr, nullptr));
  EXPECT_EQ(cuptiSubscribe(&second, nullptr, nullptr),
            CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  EXPECT_OK(cuptiUnsubscribe(first));
  EXPECT_OK(cuptiSubscribe(&second, nullptr, nullptr));
}

TEST_F(Cupti, RecordsEachKindAtAFlushButNoFreeByReset) {
  const CUDA_ARRAY_DESCRIPTOR line{10, 0, CU_AD_FORMAT_FLOAT, 1};
  const Binary binary;
  void* pointer = nullptr;
  CUarray array = nullptr;
  const CUdeviceptr address = allocate(10);
  ASSERT_OK(cuMemFree(address));
  ASSERT_OK(cudaMallocHost(&pointer, 20));
  ASSERT_OK(cudaMallocManaged(&pointer, 30));
  ASSERT_OK(cuArrayCreate(&array, &line));
  ASSERT_OK(cudaGetSymbolAddress(&pointer, binary.table));
  ASSERT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_FALSE(delivered_);
  const uint64_t flushes = books().cupti_flushes;
  flush_and_sort();
  EXPECT_EQ(books().cupti_flushes, flushes + 1);

  std::vector<std::pair<int, uint64_t>> found;
  found.reserve(memory_.size());
  for (const MemoryRecord& record : memory_) found.push_back({+record.memoryKind, +record.bytes});
  ASSERT_EQ(found, decltype(found)({{CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, 10},
                                    {CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, 10},
                                    {CUPTI_ACTIVITY_MEMORY_KIND_PINNED, 20},
                                    {CUPTI_ACTIVITY_MEMORY_KIND_MANAGED, 30},
                                    {CUPTI_ACTIVITY_MEMORY_KIND_ARRAY, 40},
                                    {CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC, 100}}));
  EXPECT_EQ(memory_[1].memoryOperationType, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
  EXPECT_EQ(memory_[1].address, address);
  EXPECT_EQ(memory_[1].streamId, CUPTI_INVALID_STREAM_ID);
  EXPECT_STREQ(memory_[5].name, "table");
}

TEST_F(Cupti, RecordsAPoolsLifeAndItsStateAtEachAllocation) {
  CUmemoryPool pool = nullptr;
  CUdeviceptr address = 0;
  ASSERT_OK(cuMemPoolCreate(&pool, &kPlainPool));
  ASSERT_OK(cuMemAllocFromPoolAsync(&address, 100, pool, nullptr));
  ASSERT_OK(cuMemFreeAsync(address, nullptr));
  ASSERT_OK(cuMemPoolTrimTo(pool, 0));
  ASSERT_OK(cuMemPoolDestroy(pool));
  flush_and_sort();
  ASSERT_EQ(memory_.size(), 2U);
  ASSERT_EQ(pools_.size(), 3U);
  EXPECT_TRUE(memory_[0].isAsync);
  EXPECT_EQ(memory_[0].memoryPoolConfig.address, pools_[0].address);
  EXPECT_EQ(memory_[0].memoryPoolConfig.utilizedSize, 100U);
  EXPECT_EQ(memory_[1].memoryPoolConfig.pool.size, 2 * kMiB);
  EXPECT_EQ(pools_[1].memoryPoolOperationType, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED);
  EXPECT_EQ(pools_[1].size, 0U);
  EXPECT_EQ(pools_[2].memoryPoolOperationType, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED);
}

TEST_F(Cupti, DeliversFullBuffersUnaskedAndOutOfOrderOnTheClientsClock) {
  static uint64_t ticks;
  ticks = 0;
  buffer_bytes_ = 1024;
  ASSERT_OK(cuptiActivityRegisterTimestampCallback([] { return ++ticks; }));
  allocate_blocks(100);
  for (int i = 0; i < 5000 && !delivered_; ++i) usleep(1000);
  EXPECT_TRUE(delivered_);
  EXPECT_OK(cuptiActivityFlushAll(0));
  ASSERT_EQ(memory_.size(), 100U);
  EXPECT_FALSE(std::is_sorted(memory_.begin(), memory_.end(), kByTime));
  flush_and_sort();
  EXPECT_EQ(memory_.back().timestamp, 100U);
}

TEST_F(Cupti, CountsWhatItDropsForLackOfABuffer) {
  buffer_bytes_ = 0;
  allocate_blocks(3);
  EXPECT_EQ(dropped(), 3U);
  EXPECT_EQ(dropped(), 0U);
}

TEST_F(Cupti, FailsOrDropsWhenToldTo) {
  setenv("VRAMTRACE_SIM_CUPTI", "fail", 1);
  EXPECT_EQ(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2), CUPTI_ERROR_NOT_INITIALIZED);
  setenv("VRAMTRACE_SIM_CUPTI", "drop", 1);
  ASSERT_OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2));
  allocate_blocks(14);
  flush_and_sort();
  EXPECT_EQ(memory_.size(), 12U);
  EXPECT_EQ(dropped(), 2U);
}

TEST_F(Cupti, AbortsInAForkedChild) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_DEATH(cuptiActivityFlushAll(0), "forked child");
}

}  // namespace
