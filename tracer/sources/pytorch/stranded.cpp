#include "tracer/sources/pytorch/stranded.h"

#include <map>
#include <mutex>

#include "tracer/sources/pools/blocks.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pytorch {
namespace {

constexpr pools::AnnouncingPool kPrivatePool{"PyTorch private pool", Space::kPytorchStrandedBlocks,
                                             pools::kLibraryLayer};

struct Stranded {
  uint32_t pool;
  uint64_t bytes;
  StackIds stacks;
};

struct InUse {
  std::mutex mutex;
  std::map<uint64_t, Stranded> by_address;
};

constinit std::atomic<bool> has_any_in_use = false;

}  // namespace

void strand(uint32_t device, uint64_t address, uint64_t bytes, bool is_in_use) {
  const Stranded part{pools::part_on(kPrivatePool, device).id, bytes, capture_stacks()};
  if (!is_in_use) return recorder().allocation(part.pool, address, bytes, part.stacks);
  auto& in_use = per_process<InUse>();
  const std::lock_guard lock(in_use.mutex);
  in_use.by_address[address] = part;
  has_any_in_use = true;
}

void strand_if_due(uint64_t freed_tensor) {
  if (!has_any_in_use) return;
  auto& in_use = per_process<InUse>();
  const std::lock_guard lock(in_use.mutex);
  if (const auto due = in_use.by_address.extract(freed_tensor))
    recorder().allocation(due.mapped().pool, freed_tensor, due.mapped().bytes, due.mapped().stacks);
}

}  // namespace vramtrace::pytorch
