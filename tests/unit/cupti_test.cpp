// Our decoding of records that this CUDA's headers lay out and NVIDIA's own libcupti steps through.
#include <cupti_version.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "tracer/sources/cuda/cupti/records.h"

namespace vramtrace::cupti {
namespace {

#if CUPTI_API_VERSION >= 130000
using PoolRecord = CUpti_ActivityMemoryPool3;
#else
using PoolRecord = CUpti_ActivityMemoryPool2;
#endif

class RealCupti : public testing::Test {
 protected:
  void SetUp() override {
    if (CUPTI_API_VERSION >= 130200) GTEST_SKIP() << "this libcupti crashes without a driver";
    library_ = dlopen(REAL_CUPTI, RTLD_LAZY);
    if (!library_) GTEST_SKIP() << "needs NVIDIA's libcupti";
  }

  // Fields that we do not set are not zero, so reading the wrong one shows.
  template <class Record>
  static Record noisy(CUpti_ActivityKind kind) {
    Record record;
    memset(&record, 0x5a, sizeof record);
    record.kind = kind;
    return record;
  }

  static CUpti_ActivityMemory4 memory(CUpti_ActivityMemoryKind kind, uint64_t address) {
    auto record = noisy<CUpti_ActivityMemory4>(CUPTI_ACTIVITY_KIND_MEMORY2);
    record.memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
    record.memoryKind = kind;
    record.address = address;
    record.bytes = address + 1;
    record.timestamp = address + 2;
    record.deviceId = 3;
    record.isAsync = 0;
    record.memoryPoolConfig.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_INVALID;
    return record;
  }

  template <class Record>
  void add(const Record& record) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&record);
    buffer_.insert(buffer_.end(), bytes, bytes + sizeof record);
  }

  void decode() {
    const auto next = reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(
        dlsym(library_, "cuptiActivityGetNextRecord"));
    for (CUpti_Activity* record = nullptr;
         next(buffer_.data(), buffer_.size(), &record) == CUPTI_SUCCESS;) {
      if (const auto event = memory_event_in(*record)) events_.push_back(*event);
      if (const auto state = pool_state_in(*record)) pools_.push_back(*state);
    }
  }

  void* library_ = nullptr;
  std::vector<uint8_t> buffer_;
  std::vector<MemoryEvent> events_;
  std::vector<PoolState> pools_;
};

TEST_F(RealCupti, HasAVersionThatWeRead) {
  uint32_t version = 0;
  reinterpret_cast<decltype(&cuptiGetVersion)>(dlsym(library_, "cuptiGetVersion"))(&version);
  EXPECT_TRUE(is_readable_version(version)) << version;
  EXPECT_FALSE(is_readable_version(16));
}

TEST_F(RealCupti, StepsThroughAMixedBuffer) {
  add(memory(CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, 100));

  auto pool = noisy<PoolRecord>(CUPTI_ACTIVITY_KIND_MEMORY_POOL);
  pool.memoryPoolOperationType = CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED;
  pool.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
  pool.deviceId = 1;
  pool.address = 7000;
  pool.size = 64;
  pool.utilizedSize = 16;
  pool.timestamp = 9;
  add(pool);

  auto pooled = memory(CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, 200);
  pooled.memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  pooled.isAsync = 1;
  pooled.memoryPoolConfig.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
  pooled.memoryPoolConfig.address = 7000;
  pooled.memoryPoolConfig.pool.size = 128;
  pooled.memoryPoolConfig.utilizedSize = 32;
  add(pooled);

  pooled.memoryPoolConfig.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_IMPORTED;
  add(pooled);
  add(memory(CUPTI_ACTIVITY_MEMORY_KIND_ARRAY, 250));
  add(memory(CUPTI_ACTIVITY_MEMORY_KIND_PINNED, 300));
  add(memory(CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC, 400));
  decode();

  EXPECT_EQ(events_, (std::vector<MemoryEvent>{{102, false, Memory::kDevice, 3, 100, 101},
                                               {202, true, Memory::kStreamOrdered, 3, 200, 201},
                                               {302, false, Memory::kHost, 3, 300, 301},
                                               {402, false, Memory::kStatic, 3, 400, 401}}));
  EXPECT_EQ(pools_, (std::vector<PoolState>{{9, 1, 7000, 64, 16}, {202, 3, 7000, 128, 32}}));
}

}  // namespace
}  // namespace vramtrace::cupti
