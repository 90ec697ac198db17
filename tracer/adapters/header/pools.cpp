// What the pool functions of vramtrace.h call.
#include <string>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/sources/pools/blocks.h"

namespace {

std::string source_named(const char* pool) {
  return "pool \"" + std::string(pool ? pool : "") + '"';
}

}  // namespace

VRAMTRACE_EXPORT void vramtrace_pool_alloc_v1(const char* pool, const void* block, size_t bytes) {
  using namespace vramtrace::pools;
  vramtrace::guarded([&] {
    const std::string source = source_named(pool);
    handed_out({source, space_for(source)}, reinterpret_cast<uint64_t>(block), bytes);
  });
}

VRAMTRACE_EXPORT void vramtrace_pool_free_v1(const char* pool, const void* block, size_t) {
  using namespace vramtrace::pools;
  vramtrace::guarded(
      [&] { taken_back({space_for(source_named(pool)), reinterpret_cast<uint64_t>(block)}); });
}
