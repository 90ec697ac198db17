#include "books/virtual_memory.h"

#include <sys/mman.h>

#include "books/blocks.h"
#include "books/pools.h"

namespace sim {
namespace {

void* map_inaccessible(CUdeviceptr address, size_t bytes, int placement) {
  return mmap(to_pointer(address), bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement, -1, 0);
}

bool is_reserved(CUdeviceptr address, size_t bytes) {
  // One mapping may span adjacent reservations.
  for (CUdeviceptr at = address; at - address < bytes;) {
    const auto next = books().reservations.upper_bound(at);
    if (next == books().reservations.begin()) return false;
    const auto [start, length] = *std::prev(next);
    if (at >= start + length) return false;
    at = start + length;
  }
  return true;
}

// Shared, so that every mapping of it shows the same bytes. Null if the system refuses.
void* make_backing(size_t bytes) {
  void* backing = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (backing == MAP_FAILED) return nullptr;
  madvise(backing, bytes, MADV_DONTDUMP);
  return backing;
}

std::vector<Block*> mappings_among_holes(CUdeviceptr address, size_t bytes) {
  require(bytes > 0 && is_reserved(address, bytes));
  const Block* first = block_containing(address);
  require(!first || first->address == address);
  std::vector<Block*> mappings;
  const auto end = books().blocks.lower_bound(address + bytes);
  for (auto each = books().blocks.lower_bound(address); each != end; ++each) {
    require(each->second.mapped && each->second.end() <= address + bytes);
    mappings.push_back(&each->second);
  }
  return mappings;
}

void free_if_unused(PhysicalMemory& memory) {
  if (memory.references > 0 || memory.mappings > 0) return;
  // Dropped last, as that may remove the original from the table that this is being removed from.
  const PhysicalHold original = std::move(memory.original);
  if (!original) munmap(memory.backing, memory.bytes);
  if (memory.borrowed) {
    count_down(*memory.device, &vramtrace_sim_books::borrowed_blocks);
  } else {
    if (!memory.on_host()) memory.device->capacity.give_back(memory.bytes);
    count_free(*memory.device, memory.on_host(), memory.bytes);
  }
  books().physical.remove(memory);
}

}  // namespace

PhysicalHold hold_physical(PhysicalMemory& memory) {
  ++memory.mappings;
  return PhysicalHold(&memory);
}

void DropMapping::operator()(PhysicalMemory* memory) const {
  --memory->mappings;
  free_if_unused(*memory);
}

CUdeviceptr reserve_addresses(size_t bytes, size_t alignment, CUdeviceptr hint) {
  require(bytes > 0 && bytes % kHostPage == 0 && hint % kHostPage == 0);
  require((alignment & (alignment - 1)) == 0);
  alignment = std::max(alignment, kDevicePage);
  require(bytes + alignment > bytes, CUDA_ERROR_OUT_OF_MEMORY);
  void* padded = map_inaccessible(hint, bytes + alignment, 0);
  require(padded != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  const CUdeviceptr address = round_up(to_address(padded), alignment);
  const size_t lead = address - to_address(padded);
  if (lead > 0) munmap(padded, lead);
  munmap(to_pointer(address + bytes), alignment - lead);
  books().reservations.emplace(address, bytes);
  return address;
}

void free_addresses(CUdeviceptr address, size_t bytes) {
  const auto found = books().reservations.find(address);
  require(found != books().reservations.end() && found->second == bytes);
  require(!overlaps_a_block(address, bytes));
  munmap(to_pointer(address), bytes);
  books().reservations.erase(found);
}

CUmemGenericAllocationHandle create_physical(size_t bytes, const CUmemAllocationProp& properties) {
  require(bytes > 0 && bytes % kDevicePage == 0);
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED);
  require(properties.location.type != CU_MEM_LOCATION_TYPE_INVALID);
  require(properties.requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
          CUDA_ERROR_NOT_SUPPORTED);
  PhysicalMemory memory{.id = next_id(), .properties = properties, .bytes = bytes};
  memory.device = &device_at(memory.on_host() ? 0 : properties.location.id);
  if (!memory.on_host()) occupy(*memory.device, bytes);
  memory.backing = make_backing(bytes);
  if (!memory.backing) {
    if (!memory.on_host()) memory.device->capacity.give_back(bytes);
    throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
  }
  count_allocation(*memory.device, memory.on_host(), bytes);
  return books().physical.add(std::move(memory));
}

Ticket export_physical(const PhysicalMemory& memory) {
  require(memory.properties.requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  Ticket ticket = issue_ticket(Ticket::kPhysical, *memory.device, memory.id, memory.bytes);
  ticket.location = memory.properties.location.type;
  ticket.usage = memory.properties.allocFlags.usage;
  return ticket;
}

CUmemGenericAllocationHandle import_physical(const Ticket& ticket) {
  PhysicalMemory memory{
      .device = &device_of(ticket), .id = next_id(), .bytes = ticket.bytes, .borrowed = true};
  memory.properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                       .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                       .location = {ticket.location, memory.device->ordinal},
                       .allocFlags = {.usage = ticket.usage}};
  if (is_from_this_process(ticket)) {
    books().physical.for_each([&](PhysicalMemory& other) {
      if (other.id == ticket.identity.id) memory.original = hold_physical(other);
    });
  }
  memory.backing = memory.original ? memory.original->backing : make_backing(memory.bytes);
  require(memory.backing, CUDA_ERROR_OUT_OF_MEMORY);
  count_up(*memory.device, &vramtrace_sim_books::borrowed_blocks);
  return books().physical.add(std::move(memory));
}

PhysicalMemory& referenced_physical(CUmemGenericAllocationHandle handle) {
  PhysicalMemory& memory = books().physical.at(handle);
  require(memory.references > 0);
  return memory;
}

void release_physical(PhysicalMemory& memory) {
  --memory.references;
  free_if_unused(memory);
}

void map_physical(CUdeviceptr address, size_t bytes, PhysicalMemory& memory) {
  require(address % kDevicePage == 0 && bytes % kDevicePage == 0);
  require(bytes > 0 && bytes <= memory.bytes);
  require(is_reserved(address, bytes) && !overlaps_a_block(address, bytes));
  // An old size of zero asks for a second view of the same pages.
  void* view = mremap(memory.backing, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to_pointer(address));
  require(view != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  enter_block({.kind = Kind::kMapping,
               .bytes = bytes,
               .device = memory.device,
               .mapped = &memory,
               .address = address});
  ++memory.mappings;
}

void unmap_range(CUdeviceptr address, size_t bytes) {
  const std::vector<Block*> mappings = books().is_contrary ? mappings_among_holes(address, bytes)
                                                           : mappings_covering(address, bytes);
  map_inaccessible(address, bytes, MAP_FIXED);
  for (const Block* mapping : mappings) {
    const PhysicalHold last_use(mapping->mapped);
    books().blocks.erase(CUdeviceptr{mapping->address});
  }
}

Block& mapping_containing(CUdeviceptr address) {
  Block* block = block_containing(address);
  require(block && block->kind == Kind::kMapping);
  return *block;
}

std::vector<Block*> mappings_covering(CUdeviceptr address, size_t bytes) {
  require(bytes > 0);
  std::vector<Block*> mappings;
  for (size_t covered = 0; covered < bytes; covered += mappings.back()->bytes) {
    Block& mapping = mapping_containing(address + covered);
    require(mapping.address == address + covered && mapping.bytes <= bytes - covered);
    mappings.push_back(&mapping);
  }
  return mappings;
}

}  // namespace sim
