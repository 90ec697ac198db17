// Only the frame's set-up is moved: push %rbp, mov %rsp, %rbp, and one more instruction that is
// the same wherever it lies. Nothing jumps into those.
#include "tracer/core/entry_patch.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <string>

#include "tracer/core/system.h"

namespace vramtrace {
namespace {

using namespace std::string_view_literals;

// 0 for any other beginning.
size_t movable_bytes(const unsigned char* code) {
  if (memcmp(code, "\x55\x48\x89\xe5", 4) != 0) return 0;
  if ((code[4] & 0xf8) == 0x50) return 5;                     // push
  if (code[4] == 0x41 && (code[5] & 0xf8) == 0x50) return 6;  // push, of %r8 and above
  return memcmp(code + 4, "\x48\x83\xec", 3) == 0 ? 8 : 0;    // sub $N, %rsp
}

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string far_jump(const void* to) {
  return std::string("\xff\x25\0\0\0\0"sv) + bytes_of(reinterpret_cast<uint64_t>(to));
}

// Within the 2 GiB that a five-byte jump can reach.
char* map_page_near(uint64_t address) {
  constexpr int64_t kStep = 64 << 20, kReach = 1 << 30;
  for (int64_t distance = -kReach; distance <= kReach; distance += kStep) {
    void* wanted = reinterpret_cast<void*>((address + distance) / kPageSize * kPageSize);
    void* page =
        mmap(wanted, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == wanted) return static_cast<char*>(page);
    if (page != MAP_FAILED) munmap(page, kPageSize);
  }
  return nullptr;
}

}  // namespace

void patch_entry(void* function, void* (*wrap)(void* real)) {
  const auto address = reinterpret_cast<uint64_t>(function);
  const size_t moved = movable_bytes(static_cast<unsigned char*>(function));
  char* page = moved > 0 && address % sizeof(uint64_t) == 0 ? map_page_near(address) : nullptr;
  const void* hook = page ? wrap(page) : nullptr;
  if (!hook) return;

  const auto* code = static_cast<const char*>(function);
  const std::string original = std::string(code, moved) + far_jump(code + moved);
  const std::string both = original + far_jump(hook);
  both.copy(page, both.size());
  const auto distance = static_cast<int32_t>(page + original.size() - (code + 5));
  uint64_t word = 0;
  ('\xe9' + bytes_of(distance) + std::string(code + 5, 3)).copy(reinterpret_cast<char*>(&word), 8);

  // Other threads may be running in that page, so it stays executable, and gets one store.
  void* own_page = reinterpret_cast<void*>(address / kPageSize * kPageSize);
  if (mprotect(page, kPageSize, PROT_READ | PROT_EXEC) != 0 ||
      mprotect(own_page, kPageSize, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    return;
  }
  std::atomic_ref(*static_cast<uint64_t*>(function)).store(word);
  mprotect(own_page, kPageSize, PROT_READ | PROT_EXEC);
}

}  // namespace vramtrace
