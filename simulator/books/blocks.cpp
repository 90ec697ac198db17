#include "books/blocks.h"

#include <unistd.h>

#include "books/activity.h"
#include "books/pools.h"

namespace sim {
namespace {

// Below this size, returning pages to the system costs more time than the RAM is worth.
constexpr size_t kWorthDecommitting = size_t{1} << 20;

size_t host_ram() {
  static const size_t bytes = sysconf(_SC_PHYS_PAGES) * kHostPage;
  return bytes;
}

// Managed memory does not: it may exceed the device, and no kernel ever migrates it there.
bool takes_device_pages(const Block& block) {
  return block.kind == Kind::kDevice || block.kind == Kind::kArray || block.kind == Kind::kStatic;
}

void charge(const Block& block) {
  if (takes_device_pages(block)) occupy(*block.device, block.bytes);
  if (block.pool) draw_from_pool(*block.pool, block.bytes);
  if (block.kind == Kind::kPinned) {
    require(books().tally.host_live_bytes + block.bytes <= host_ram(), CUDA_ERROR_OUT_OF_MEMORY);
  }
}

void refund(const Block& block) {
  if (takes_device_pages(block)) block.device->capacity.give_back(block.bytes);
  if (block.pool) return_to_pool(*block.pool, block.bytes);
}

void count_in(const Block& block) {
  Device& device = *block.device;
  if (block.borrowed()) return count_up(device, &vramtrace_sim_books::borrowed_blocks);
  if (block.kind != Kind::kStatic) return count_allocation(device, block.on_host(), block.bytes);
  count_up(device, &vramtrace_sim_books::static_bytes, block.bytes);
}

void count_out(const Block& block) {
  Device& device = *block.device;
  if (block.borrowed()) return count_down(device, &vramtrace_sim_books::borrowed_blocks);
  if (block.kind != Kind::kStatic) return count_free(device, block.on_host(), block.bytes);
  count_down(device, &vramtrace_sim_books::static_bytes, block.bytes);
}

// A graph's address outlasts the memory at it.
void vacate(const Block& block) {
  if (!block.node) books().addresses.give_back(block.address, block.bytes);
}

void release(const Block& block) {
  count_out(block);
  if (block.kind == Kind::kRegistered) return;
  refund(block);
  const bool may_hold_pages = block.written || block.on_host() || block.kind == Kind::kManaged;
  if (may_hold_pages && block.bytes >= kWorthDecommitting) {
    clear_and_decommit(block.address, block.bytes, Pages::kPrivate);
  }
  vacate(block);
}

}  // namespace

CUdeviceptr allocate(Block block, const Stream* stream) {
  require(block.bytes > 0);
  if (takes_device_pages(block) || block.kind == Kind::kPooled) {
    require(block.bytes <= block.device->capacity.total(), CUDA_ERROR_OUT_OF_MEMORY);
  }
  block.address = block.node ? block.node->parameters.dptr : books().addresses.take(block.bytes);
  try {
    charge(block);
  } catch (const Refusal&) {
    vacate(block);
    throw;
  }
  enter_block(block);
  count_in(block);
  announce(Activity::kAllocated, block, stream);
  return block.address;
}

void register_host_range(Context& context, CUdeviceptr address, size_t bytes, unsigned flags) {
  require(address != 0 && address + bytes > address);
  const Block* known = block_containing(address);
  require(!known || known->kind == Kind::kRegistered);
  require(!overlaps_a_block(address, bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  enter_block({.kind = Kind::kRegistered,
               .bytes = bytes,
               .device = context.device,
               .context = &context,
               .flags = flags,
               .address = address});
  count_allocation(*context.device, true, bytes);
}

void free_block(CUdeviceptr address, std::initializer_list<Kind> kinds, const Stream* stream,
                CUresult otherwise) {
  const auto found = books().blocks.find(address);
  require(found != books().blocks.end(), otherwise);
  const Block& block = found->second;
  require(std::find(kinds.begin(), kinds.end(), block.kind) != kinds.end(), otherwise);
  release(block);
  announce(Activity::kReleased, block, stream);
  if (block.pool) forget_pool_if_spent(*block.pool);
  books().blocks.erase(found);
}

void free_blocks_of(const Context& context) {
  std::erase_if(books().blocks, [&](const auto& entry) {
    if (entry.second.context != &context) return false;
    release(entry.second);
    if (books().is_contrary || entry.second.kind == Kind::kDevice)
      announce(Activity::kReleased, entry.second, nullptr);
    return true;
  });
}

void enter_block(Block block) {
  block.id = next_id();
  books().blocks.emplace(CUdeviceptr{block.address}, std::move(block));
}

Block* block_containing(CUdeviceptr address) {
  const auto next = books().blocks.upper_bound(address);
  if (next == books().blocks.begin()) return nullptr;
  Block& block = std::prev(next)->second;
  return address < block.end() ? &block : nullptr;
}

bool overlaps_a_block(CUdeviceptr address, size_t bytes) {
  const auto next = books().blocks.lower_bound(address + bytes);
  return next != books().blocks.begin() && std::prev(next)->second.end() > address;
}

}  // namespace sim
