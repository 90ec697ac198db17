// The blocks of tsl::BFCAllocator, which is the pool of XLA, JAX and TensorFlow. Its functions are
// found by their mangled names, which vouch for their parameters.
#include <tsl/robin_map.h>

#include <array>
#include <mutex>

#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/symbol_table.h"
#include "tracer/sources/cuda/driver.h"
#include "tracer/sources/cuda/measurements.h"
#include "tracer/sources/pools/blocks.h"
#include "tracer/sources/pools/libraries.h"
#include "tracer/sources/pools/xla_calls.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pools {
namespace {

constexpr AnnouncingPool kBfcPool{"XLA or TensorFlow pool", Space::kBfcBlocks,
                                  field::Layer::LAYER_FRAMEWORK};

using AllocateRaw = uint64_t (*)(void* allocator, size_t alignment, size_t bytes,
                                 const void* attributes);
using AllocatedSize = size_t (*)(void* allocator, uint64_t block);

// A process can have both frameworks, each with its own copy of the code.
struct Copy {
  std::atomic<void*> allocate = nullptr;
  AllocatedSize size_of = nullptr;
};
constinit std::array<Copy, 4> copies{};
constinit std::atomic<size_t> copies_found = 0;

// One allocator serves one device, pinned memory or plain memory, so CUDA is seldom asked.
class Allocators {
 public:
  Part part_of(void* allocator, uint64_t block) {
    // With the block's region, as another allocator may come to have this one's address.
    const uint64_t key = reinterpret_cast<uint64_t>(allocator) ^ (block >> 28 << 44);
    static constinit thread_local Recent recent{};
    if (recent.owner != this || recent.key != key)
      recent = {this, key, find(allocator, block, key)};
    return recent.part;
  }

  // One that has never had a block is taken for the current device's.
  Part part_of(void* allocator) {
    std::unique_lock lock(mutex_);
    if (const auto known = latest_.find(allocator); known != latest_.end()) return known->second;
    lock.unlock();
    CUdevice device = 0;
    cuda::driver().context_device(&device);
    return part_on(kBfcPool, device);
  }

 private:
  struct Recent {
    const Allocators* owner;  // a forked child has another
    uint64_t key;
    Part part;
  };

  [[gnu::noinline]] Part find(void* allocator, uint64_t block, uint64_t key) {
    std::unique_lock lock(mutex_);
    if (const auto known = by_region_.find(key); known != by_region_.end()) return known->second;
    lock.unlock();
    const Part part = part_at(kBfcPool, block);
    lock.lock();
    return by_region_[key] = latest_[allocator] = part;
  }

  std::mutex mutex_;
  tsl::robin_map<uint64_t, Part, AddressHash> by_region_;
  tsl::robin_map<const void*, Part, AddressHash> latest_;
};

void record_refusal(void* allocator, size_t bytes) {
  join_call();
  const Part part = per_process<Allocators>().part_of(allocator);
  if (part.id != 0)
    recorder().out_of_memory({part.id, bytes, capture_stacks(),
                              cuda::measure_at_failure(static_cast<CUdevice>(part.device))});
}

[[gnu::hot]] uint64_t on_allocate_raw(AllocateRaw real, void* allocator, size_t alignment,
                                      size_t bytes, const void* attributes) {
  const uint64_t block = real(allocator, alignment, bytes, attributes);
  guarded([&] {
    if (block == 0) return bytes == 0 ? void() : record_refusal(allocator, bytes);
    const Part part = per_process<Allocators>().part_of(allocator, block);
    if (part.id == 0) return;
    // The size that the framework counts: a block that is not worth splitting is given whole.
    const Copy& copy = *std::ranges::find(copies, reinterpret_cast<void*>(real),
                                          [](auto& each) { return each.allocate.load(); });
    const CallPart of_call{.continues_call = join_call()};
    recorder().allocation(part.id, block, copy.size_of(allocator, block), capture_stacks(), 0,
                          of_call);
  });
  return block;
}

[[gnu::hot]] void on_deallocate_raw(void (*real)(void*, uint64_t), void* allocator,
                                    uint64_t block) {
  guarded([&] {
    if (block != 0 && per_process<Allocators>().part_of(allocator, block).id != 0)
      recorder().free({.name = {kBfcPool.space, block}, .if_known = true}, sample_stacks());
  });
  real(allocator, block);
}

}  // namespace

void watch_bfc(const Library& library) {
  void *allocate = nullptr, *deallocate = nullptr, *size_of = nullptr, *execute = nullptr;
  const auto see = [&](std::string_view name, void* code) {
    if (name == "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE")
      allocate = code;
    if (name == "_ZN3tsl12BFCAllocator13DeallocateRawEPv") deallocate = code;
    if (name == "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv") size_of = code;
    if (name == "_ZN4pjrt29PJRT_LoadedExecutable_ExecuteEP34PJRT_LoadedExecutable_Execute_Args")
      execute = code;
  };
  visit_functions(library, SHT_DYNSYM, see);
  const bool is_exported = allocate != nullptr;
  if (!is_exported) visit_functions(library, SHT_SYMTAB, see);
  const size_t place = allocate && deallocate && size_of ? copies_found++ : SIZE_MAX;
  if (place >= copies.size()) return;
  copies[place].size_of = reinterpret_cast<AllocatedSize>(size_of);
  copies[place].allocate = allocate;
  if (execute) watch_jax_calls(library, execute);
  // Subclasses in other libraries have tables of their own.
  for (const Library& user : loaded_libraries()) {
    if (user != library &&
        (!is_exported || base_name(user.path).find("tensorflow") == std::string::npos))
      continue;
    redirect_pointers(user, deallocate, Hook<on_deallocate_raw>::wrap(deallocate));
    redirect_pointers(user, allocate, Hook<on_allocate_raw>::wrap(allocate));
  }
}

}  // namespace vramtrace::pools
