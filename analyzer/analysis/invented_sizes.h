// Finds the lines that may have sized a block by a count which no kernel computed.
#pragma once

#include <fmt/core.h>

#include "analyzer/analysis/findings.h"
#include "analyzer/util/names.h"

namespace vramtrace {

class InventedSizes : public LedgerObserver {
 public:
  InventedSizes(const Trace& trace, SiteTable& sites) : trace_(trace), sites_(sites) {}

  [[nodiscard]] bool wants_allocations() const override {
    return !std::ranges::all_of(trace_.images,
                                [](auto& each) { return each->simulator.stale_counts.empty(); });
  }

  void allocated(const Event& event, bool is_segment) override {
    if (is_segment || !event.image->simulator.may_have_invented(event.bytes)) return;
    const Frame& frame = sites_
                             .origin_of({.image = event.image, .pool = event.pool},
                                        event.native_stack, event.python_stack)
                             .user_frame;
    notices.note(fmt::format(
        "The size of what {}:{} made may come from a kernel that did not run on the simulator.",
        base_name(frame.file), frame.line));
  }

  Notices notices;

 private:
  const Trace& trace_;
  SiteTable& sites_;
};

}  // namespace vramtrace
