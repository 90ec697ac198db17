// Reads where a guess at a pointer leads, which may be nowhere.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace vramtrace {

// Returns the part that could be read.
inline std::span<const uint64_t> read_words(uint64_t address, std::span<uint64_t> into) {
  const iovec here{into.data(), into.size_bytes()};
  const iovec there{reinterpret_cast<void*>(address), into.size_bytes()};
  return into.first(std::max<ssize_t>(process_vm_readv(getpid(), &here, 1, &there, 1, 0), 0) / 8);
}

// Or 0.
inline uint64_t word_at(uint64_t address) {
  uint64_t word = 0;
  read_words(address, {&word, 1});
  return word;
}

}  // namespace vramtrace
