// Finds the opaque pools that took memory and announced no block in it.
#pragma once

#include "analyzer/analysis/findings.h"
#include "analyzer/analysis/sites/opaque_pools.h"

namespace vramtrace {

class HiddenPools : public LedgerObserver {
 public:
  HiddenPools(const Trace& trace, Symbolizer& symbolizer)
      : symbolizer_(symbolizer), is_needed_(may_have_opaque_pool(trace, symbolizer)) {}

  [[nodiscard]] bool wants_allocations() const override { return is_needed_; }

  void allocated(const Event& event, bool is_segment) override {
    const Pool& pool = *event.pool;
    if (pool.kind == field::MemoryKind::MEMORY_OBJECT || pool.layer != field::Layer::LAYER_DRIVER)
      return;
    const Stack* stack = event.image->definitions.stack(event.native_stack);
    const auto [known, is_new] = by_stack_.try_emplace(stack);
    if (is_new) known->second = opaque_pool_of(call_stack(stack, nullptr, symbolizer_), pool.kind);
    // One that announces its blocks may also hold memory that it has not used yet.
    if (known->second && known->second->is_gap)
      announces_[{event.image->number, known->second}] |= is_segment;
  }

  // Each is a gap. What seems to leak there is undecided: a pool can grow in a healthy program.
  void account_for(std::vector<Finding>& findings, Notices& notices) const {
    for (const auto& [place, is_visible] : announces_) {
      if (!is_visible) notices.gap("opaque-pool", place.second->cause + " " + place.second->advice);
    }
    const auto is_pooled = [&](const KnownCause* cause) {
      return cause && !cause->pool.empty() &&
             std::ranges::any_of(notices.gaps, [&](const Gap& gap) {
               return gap.message.starts_with(cause->pool);
             });
    };
    for (Finding& finding : findings) {
      // Such a pool has one allocation for each block, so the same work cannot make it grow for
      // ever.
      const bool piles_up =
          finding.verdict == Verdict::kLeak && finding.series->kind == Series::Kind::kRepetitions;
      if (finding.site().is_opaque_pool() || (is_pooled(finding.site().explanation) && !piles_up))
        finding.verdict = std::max(finding.verdict, Verdict::kUndecided);
    }
    std::ranges::stable_sort(findings, {}, &Finding::verdict);
  }

 private:
  Symbolizer& symbolizer_;
  bool is_needed_;
  std::unordered_map<const Stack*, const KnownCause*> by_stack_;
  std::map<std::pair<size_t, const KnownCause*>, bool> announces_;  // in each image
};

}  // namespace vramtrace
