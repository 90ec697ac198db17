// How large the chunk at a guessed address is. That depends on whose malloc the program has.
#pragma once

#include <malloc.h>

#include <cstdlib>

#include "tracer/core/own_memory.h"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_init();
extern "C" [[gnu::weak, gnu::visibility("default")]] int __sanitizer_get_ownership(const void*);
extern "C" [[gnu::weak, gnu::visibility("default")]] int MallocExtension_GetOwnership(const void*);

namespace vramtrace::statics {

class Heap {
 public:
  static constexpr uint64_t kLargestChunk = 256 << 10;

  // Other allocators can crash when they are asked about an address that is not theirs.
  [[nodiscard]] bool tells_sizes() const { return owns_ || has_headers_; }
  [[nodiscard]] uint64_t alignment() const { return has_headers_ ? 16 : 8; }

  // 0 if it is no chunk, or too large a one.
  [[nodiscard]] uint64_t size_at(uint64_t address) const {
    const uint64_t size = owns_          ? size_by_asking(reinterpret_cast<void*>(address))
                          : has_headers_ ? size_in_header(address)
                                         : 0;
    return size <= kLargestChunk ? size : 0;
  }

 private:
  [[nodiscard]] uint64_t size_by_asking(void* address) const {
    return owns_(address) == 1 ? malloc_usable_size(address) : 0;
  }

  // glibc keeps it in the word before the memory, with three flags.
  static uint64_t size_in_header(uint64_t address) {
    const uint64_t size = word_at(address - 8) & ~uint64_t{7};
    return size % 16 == 0 && size >= 32 ? size - 8 : 0;
  }

  static bool malloc_writes_headers() {
    void* sample = malloc(40);
    const bool agrees =
        size_in_header(reinterpret_cast<uint64_t>(sample)) == malloc_usable_size(sample);
    free(sample);
    return agrees;
  }

  const bool has_headers_ = malloc_writes_headers();
  // ASan's or tcmalloc's, if that is the program's malloc.
  int (*const owns_)(const void*) = has_headers_  ? nullptr
                                    : __asan_init ? __sanitizer_get_ownership
                                                  : MallocExtension_GetOwnership;
};

}  // namespace vramtrace::statics
