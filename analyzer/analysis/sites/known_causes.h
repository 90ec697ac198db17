// Memory that a library keeps on purpose. The data is in known_causes.json, where each entry also
// names the source that it was checked against.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/symbols/call_stack.h"

namespace vramtrace {

struct KnownCause {
  std::string id;
  std::vector<std::string> functions;  // globs: any frame in one of these identifies it
  // "pool" or "pinned pool" blocks, "driver" memory, an object's name, all that an NVIDIA "library"
  // makes for itself, or "any".
  std::string applies_to;
  std::string cause;
  std::string advice;
  uint64_t most_blocks = 0;  // a pile of more than this is a leak
  bool is_opaque_pool = false;
  bool is_gap = false;  // unless its blocks are seen. A device pool's staging memory is none.
  std::vector<std::string> files;  // globs: if any, the frame must be in such a file
  std::string api;  // instead of `functions`, the blocks' source: see likely_cause_of
  std::vector<std::string>
      modules;       // globs: any frame in one of these identifies it, or with `api` explains it
  std::string pool;  // with those: how a gap begins if the library's pool is on

  // Otherwise the program makes and releases each itself, and its own line is the site.
  [[nodiscard]] bool is_cache() const { return most_blocks > 0 || is_opaque_pool; }
};

// Null if no frame identifies one. Of several the earliest in the file wins, so PyTorch's pool of
// handles is listed before the NVIDIA function that it calls.
const KnownCause* known_cause_of(const CallStack& stack, const Pool& pool);

// For a stripped library, whose pool no frame tells from the blocks that the program keeps. It is
// known by the module that called, so it only explains a finding and excuses none.
const KnownCause* likely_cause_of(const CallStack& stack, const Pool& pool);

}  // namespace vramtrace
