#include "tracer/sources/cuda/cupti/foreign_blocks.h"

#include <mutex>
#include <unordered_set>

#include "tracer/core/guard.h"
#include "tracer/core/per_process.h"
#include "tracer/sources/cuda/cupti/session.h"
#include "tracer/sources/cuda/driver.h"

namespace vramtrace::cupti {
namespace {

struct Imports {
  std::mutex mutex;
  std::unordered_set<unsigned long long> ids;
};

struct Buffer {
  CUcontext context = nullptr;  // none for the memory of pools and graphs
  unsigned long long id = 0;    // never reused
};

Buffer buffer_at(CUdeviceptr address) {
  Buffer buffer;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_BUFFER_ID};
  void* answers[] = {static_cast<void*>(&buffer.context), &buffer.id};
  cuda::driver().pointer_attributes(2, asked, answers, address);
  return buffer;
}

bool is_foreign(const Buffer& buffer) {
  auto& imports = per_process<Imports>();
  const std::lock_guard lock(imports.mutex);
  return buffer.context != nullptr || imports.ids.contains(buffer.id);
}

}  // namespace

void note_imported(CUdeviceptr address) {
  if (!is_on()) return;
  const Buffer buffer = buffer_at(address);
  auto& imports = per_process<Imports>();
  const std::lock_guard lock(imports.mutex);
  imports.ids.insert(buffer.id);
}

void before_async_free(CUdeviceptr address) {
  if (is_on() && is_foreign(buffer_at(address)))
    stop("it would crash as cudaFreeAsync takes a block from cudaMalloc or from another process");
}

void on_unhooked_call(void*, CUpti_CallbackDomain, CUpti_CallbackId id, const void* details) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(details);
  const bool begins = call.callbackSite == CUPTI_API_ENTER;
  guarded([&] {
    // The block is the first argument of each.
    if (id != CUPTI_DRIVER_TRACE_CBID_cuMemPoolImportPointer) {
      if (begins) before_async_free(*static_cast<const CUdeviceptr*>(call.functionParams));
    } else if (!begins && *static_cast<CUresult*>(call.functionReturnValue) == CUDA_SUCCESS) {
      note_imported(**static_cast<CUdeviceptr* const*>(call.functionParams));
    }
  });
}

}  // namespace vramtrace::cupti
