// What the sources for OpenCL, SYCL and Level Zero share. An address is reused at once, so a
// release is recorded before the real call and an acquisition after it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/recorder.h"

namespace vramtrace::devices {

constexpr Resource object(std::string_view source, Space space, std::string_view name) {
  return {.source = source,
          .space = space,
          .kind = field::MemoryKind::MEMORY_OBJECT,
          .object = name,
          .by_handle = true};
}

struct Description {
  std::string name;
  uint64_t total_bytes = 0;
};

// Call these four only from `guarded` work.

// A device is known by its handle in the lowest API.
uint32_t ordinal_of(const void* handle, const std::function<Description()>& describe);
uint32_t latest_ordinal();  // of the device that this thread used last
void made(const Resource& resource, uint32_t device, const void* address, uint64_t bytes = 0);
void refused(const Resource& resource, uint32_t device, uint64_t bytes);

void retained(const Resource& resource, const void* handle);
RecordIndex releasing(const Resource& resource, const void* address);

// Takes back `release` unless `result` is 0, which is success in each of these APIs.
template <class Result>
Result released(RecordIndex release, Result result) {
  if (result != Result{}) guarded([&] { recorder().retract(release); });
  return result;
}

void report_too_many_copies();

// What to call instead of `real`, which may be null.
template <auto Handler>
void* hooked(void* real) {
  if (!real) return nullptr;
  if (void* hook = Hook<Handler>::wrap(real)) return hook;
  report_too_many_copies();
  return real;
}

}  // namespace vramtrace::devices
