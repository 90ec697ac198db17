// A loop that collects results looks just like one that leaks them, until the program joins them
// into one array.
#pragma once

#include <algorithm>
#include <array>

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
    Latest& latest = by_stacks_[{event.pool, event.native_stack, event.python_stack}];
    latest.block = {.image = event.image,
                    .pool = event.pool,
                    .native_stack = event.native_stack,
                    .python_stack = event.python_stack};
    latest.sizes[latest.count++ % latest.sizes.size()] = event.bytes;
    latest.after = last_begun_[event.image];
  }
  void run_began(const Run& run) override {
    if (is_wanted_ && !run.recorded->is_cell()) last_begun_[run.image] = &run;
  }

  // Whether one of the pile's size came between its loop and the next, and was no part of each
  // pass.
  [[nodiscard]] bool joins(Amount pile, const Run& last_pass) const {
    constexpr uint64_t kRounding = 512;  // a pool may have added this to each block
    const uint64_t least = pile.bytes - std::min(pile.bytes, kRounding * pile.blocks);
    const uint64_t slack = 2 * pile.bytes / pile.blocks;  // the loop's ends are not certain
    const auto fits = [&](uint64_t size) {
      return size > 0 && size + slack >= least && size <= pile.bytes + slack;
    };
    return std::ranges::any_of(by_stacks_, [&](const auto& each) {
      const auto& [block, sizes, after, count] = each.second;
      return after && (after == &last_pass || after->parent == &last_pass) &&
             2 * count <= last_pass.series->repetitions && std::ranges::any_of(sizes, fits) &&
             is_concatenation(sites_.origin_of(block).stack);
    });
  }

 private:
  struct Latest {
    Block block;
    std::array<uint64_t, 8> sizes{};  // one line may join several lists
    const Run* after = nullptr;
    uint64_t count = 0;
  };

  SiteTable& sites_;
  bool is_wanted_;
  HashMap<std::tuple<const Pool*, uint32_t, uint32_t>, Latest> by_stacks_;
  HashMap<const ProcessImage*, const Run*> last_begun_;
};

}  // namespace vramtrace
