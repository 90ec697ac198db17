// Reduces call stacks to sites, so that one cause gives one finding.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "analyzer/analysis/sites/known_causes.h"
#include "analyzer/ledger/block.h"
#include "analyzer/symbols/call_stack.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

// The innermost line of the user's code. A known cause is one site wherever it is first reached,
// since that depends on the order of the tests.
struct Site {
  size_t number;
  field::MemoryKind kind;
  std::string object;  // what one is called, for MEMORY_OBJECT
  const KnownCause* cause;
  bool inside_nvidia_library;
  // The same from one build or checkout to the next, as it has no line and no folder.
  std::string stable_name;
  uint64_t line;                  // or the address, without debug information
  const KnownCause* explanation;  // `cause`, or else a likely one

  [[nodiscard]] bool is_object() const { return kind == field::MemoryKind::MEMORY_OBJECT; }
  [[nodiscard]] bool is_cache() const { return cause && cause->is_cache(); }
  [[nodiscard]] bool is_opaque_pool() const { return cause && cause->is_opaque_pool; }
};

// Where a block came from.
struct Origin {
  const Site* site;
  // One way of reaching the site. Recursion does not make another.
  size_t path;
  CallStack stack;  // without the driver's frames
  Frame user_frame;
  size_t depth = 0;                  // of that frame in the stack
  std::vector<Frame> driver_frames;  // only suppressions look at these
  bool lacks_its_caller = false;     // see user_code.h, for both
  bool is_made_by_library = false;
  const Origin* wrapped = nullptr;  // if the site is a wrapper's caller: the wrapper's own line

  [[nodiscard]] const Origin& innermost() const { return wrapped ? *wrapped : *this; }
};

class SiteTable {
 public:
  explicit SiteTable(Symbolizer& symbolizer) : symbolizer_(symbolizer) {}

  const Origin& origin_of(const Block& block);

  // Where the block's stacks would have led, had they been these.
  const Origin& origin_of(Block block, uint32_t native_stack, uint32_t python_stack) {
    block.native_stack = native_stack;
    block.python_stack = python_stack;
    return origin_of(block);
  }

  // With its site at a frame further out. A whole function can be one site.
  const Origin& seen_from(const Origin& origin, size_t depth, bool is_whole_function);

 private:
  Origin trace_origin(const Block& block);
  const Site& add_site(Site site, const Frame& frame, const std::string& key);

  Symbolizer& symbolizer_;
  std::deque<Origin> origins_;
  HashMap<std::tuple<const Pool*, uint32_t, uint32_t>, const Origin*> by_stacks_;
  HashMap<size_t, const Origin*> by_frames_;  // ranks run the same code
  HashMap<std::pair<const Origin*, size_t>, const Origin*> outer_origins_;
  std::unordered_map<std::string, Site> sites_;
};

}  // namespace vramtrace
