#pragma once

#include <cstdint>

#include "analyzer/ledger/runs.h"

namespace vramtrace {

// Memory in use at the innermost visible layer.
struct Block {
  uint64_t serial = 0;  // from 1, in the order of allocation; an address is no identity
  uint64_t bytes = 0;
  const ProcessImage* image = nullptr;
  const Pool* pool = nullptr;
  uint32_t native_stack = 0;
  uint32_t python_stack = 0;
  Run* run = nullptr;   // the innermost that was open when it was made
  uint32_t shared = 0;  // the fixture that made it for several tests, if one did
};

struct Amount {
  uint64_t bytes = 0;
  uint64_t blocks = 0;

  static Amount of(const Block& block) { return {block.bytes, 1}; }

  Amount& operator+=(Amount other) { return *this = {bytes + other.bytes, blocks + other.blocks}; }
  Amount& operator-=(Amount other) { return *this = {bytes - other.bytes, blocks - other.blocks}; }
  auto operator<=>(const Amount&) const = default;
};

}  // namespace vramtrace
