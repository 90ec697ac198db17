#include "tracer/adapters/nvtx/names.h"

#include <atomic>
#include <cstdint>

namespace vramtrace::nvtx {
namespace {

// Handles outlive a fork, so this table is not `per_process`. It only grows, and has no lock.
struct Registered {
  nvtxStringHandle_t handle;
  std::string name;
  const Registered* older;
};

std::atomic<const Registered*>& bucket_of(nvtxStringHandle_t handle) {
  constexpr size_t kPrime = 1021;
  static constinit std::atomic<const Registered*> buckets[kPrime] = {};
  return buckets[reinterpret_cast<uintptr_t>(handle) % kPrime];
}

std::string registered_name(nvtxStringHandle_t handle) {
  for (const Registered* entry = bucket_of(handle); entry; entry = entry->older) {
    if (entry->handle == handle) return entry->name;
  }
  return "";
}

void append_utf8(std::string& text, uint32_t letter) {
  if (letter > 0x10ffff || (letter >= 0xd800 && letter <= 0xdfff)) letter = 0xfffd;
  constexpr uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  int rest = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
  text += static_cast<char>(kLeads[rest] | letter >> 6 * rest);
  while (rest-- > 0) text += static_cast<char>(0x80 | (letter >> 6 * rest & 0x3f));
}

}  // namespace

std::string name_of(const char* text) { return text ? text : ""; }

std::string name_of(const wchar_t* text) {
  std::string name;
  for (; text && *text; ++text) append_utf8(name, static_cast<uint32_t>(*text));
  return name;
}

std::string name_of(const nvtxEventAttributes_t* attributes) {
  switch (attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII: return name_of(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE: return name_of(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED: return registered_name(attributes->message.registered);
    default: return "";
  }
}

void register_name(nvtxStringHandle_t handle, std::string name) {
  if (!handle || registered_name(handle) == name) return;
  auto& bucket = bucket_of(handle);
  auto* entry = new Registered{handle, std::move(name), bucket};
  while (!bucket.compare_exchange_weak(entry->older, entry)) continue;
}

}  // namespace vramtrace::nvtx
