#include "books/activity.h"

#include "books/contexts.h"

namespace sim {
namespace {

std::optional<Activity::Memory> recorded_as(Kind kind) {
  switch (kind) {
    case Kind::kDevice:
    case Kind::kPooled:
    case Kind::kPoolImport: return Activity::kDevice;
    case Kind::kManaged: return Activity::kManaged;
    case Kind::kPinned: return Activity::kPinned;
    case Kind::kArray: return Activity::kArray;
    case Kind::kStatic: return Activity::kStatic;
    default: return std::nullopt;
  }
}

PoolState state_of(const Pool& pool) {
  // A pool has no range of its own here, so its base is made up, above every real address.
  const uint64_t address = (uint64_t{1} << 48) + pool.id * kDevicePage;
  if (pool.imported_from) {
    return {.address = address, .exporter = static_cast<uint32_t>(pool.imported_from->process)};
  }
  return {address, pool.reserved, pool.used, pool.release_threshold};
}

void announce_in(const Context* context, Activity::Operation operation, const Block& block,
                 const Stream* stream = nullptr) {
  const auto memory = recorded_as(block.kind);
  if (!books().observer || !memory) return;
  if (memory == Activity::kStatic && operation == Activity::kReleased) return;
  Activity activity{.operation = operation,
                    .device = static_cast<uint32_t>(block.device->ordinal),
                    .memory = *memory,
                    .address = block.address,
                    .bytes = block.bytes,
                    .name = block.name};
  if (context) activity.context = context->id;
  if (stream) activity.stream = stream->id;
  if (block.pool) activity.pool = state_of(*block.pool);
  books().observer(activity);
}

}  // namespace

// The documents do not say, but an H200's CUPTI reports a plain block in each context of its
// device.
void announce(Activity::Operation operation, const Block& block, const Stream* stream) {
  if (!books().observer) return;
  if (block.kind != Kind::kDevice)
    return announce_in(stream ? stream->context : top_context(), operation, block, stream);
  books().contexts.for_each([&](const Context& context) {
    if (context.alive && context.device == block.device)
      announce_in(&context, operation, block, stream);
  });
}

void announce_mappings(Activity::Operation operation, const Context& context) {
  for (const auto& [address, block] : books().blocks) {
    if (block.kind == Kind::kDevice && block.device == context.device && block.context != &context)
      announce_in(&context, operation, block);
  }
}

void announce(Activity::Operation operation, Pool& pool, size_t bytes_to_keep) {
  pool.announced = true;
  if (!books().observer || &pool == pool.device->graph_pool) return;
  books().observer({.operation = operation,
                    .device = static_cast<uint32_t>(pool.device->ordinal),
                    .bytes = bytes_to_keep,
                    .pool = state_of(pool)});
}

}  // namespace sim
