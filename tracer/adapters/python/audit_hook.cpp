// Python makes a hook's entry with the allocator that it has before it starts, and frees it with
// the one that it ends with. Under -X dev those differ, and it aborts. So the entry comes from
// neither.
#include "tracer/adapters/python/audit_hook.h"

namespace vramtrace::python {
namespace {

constexpr int kRawDomain = 0;

constinit void* hook_entry[16] = {};
constinit Allocator raw_allocator{};

}  // namespace

void add_audit_hook(AuditHook hook) {
  api.PyMem_GetAllocator(kRawDomain, &raw_allocator);
  Allocator lender = raw_allocator;
  lender.malloc = [](void* context, size_t size) {
    api.PyMem_SetAllocator(kRawDomain, &raw_allocator);
    return size <= sizeof hook_entry ? hook_entry : raw_allocator.malloc(context, size);
  };
  api.PyMem_SetAllocator(kRawDomain, &lender);
  api.PySys_AddAuditHook(hook, nullptr);
}

void prepare_to_remove_audit_hook() {
  api.PyMem_GetAllocator(kRawDomain, &raw_allocator);
  Allocator lender = raw_allocator;
  lender.free = [](void* context, void* block) {
    if (block != hook_entry) return raw_allocator.free(context, block);
    api.PyMem_SetAllocator(kRawDomain, &raw_allocator);
  };
  api.PyMem_SetAllocator(kRawDomain, &lender);
}

}  // namespace vramtrace::python
