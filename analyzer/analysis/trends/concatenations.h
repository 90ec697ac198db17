// A loop that collects results looks just like one that leaks them, until the program joins them
// into one array.
#pragma once

#include <algorithm>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/ledger/ledger.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {

class Concatenations : public LedgerObserver {
 public:
  Concatenations(const Trace& trace, SiteTable& sites)
      : sites_(sites), is_wanted_(std::ranges::any_of(trace.images, [](const auto& image) {
          return !image->definitions.python_frames.empty() &&
                 std::ranges::any_of(image->runs, &RecordedRun::inferred);
        })) {}

  [[nodiscard]] bool wants_allocations() const override { return is_wanted_; }
  void allocated(const Event& event, bool is_segment) override {
    if (is_segment) return;
    firsts_.try_emplace({event.pool, event.native_stack, event.python_stack},
                        First{{.bytes = event.bytes,
                               .image = event.image,
                               .pool = event.pool,
                               .native_stack = event.native_stack,
                               .python_stack = event.python_stack},
                              event.time});
  }

  // Whether one that was no part of the loop came after it, and has about the size of its pile.
  [[nodiscard]] bool joins(Amount pile, const Run& last_pass) const {
    constexpr uint64_t kRounding = 512;  // a pool may have added this to each block
    const uint64_t least = pile.bytes - std::min(pile.bytes, kRounding * pile.blocks);
    return std::ranges::any_of(firsts_, [&](const auto& each) {
      const auto& [block, time] = each.second;
      return block.image == last_pass.image && time > last_pass.recorded->begin_time &&
             block.bytes >= least - least / 4 && block.bytes <= 2 * pile.bytes &&
             is_concatenation(sites_.origin_of(block).stack);
    });
  }

 private:
  struct First {
    Block block;
    uint64_t time;
  };

  SiteTable& sites_;
  bool is_wanted_;
  HashMap<std::tuple<const Pool*, uint32_t, uint32_t>, First> firsts_;  // of each pair of stacks
};

}  // namespace vramtrace
