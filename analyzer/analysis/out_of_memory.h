// Why a request for device memory was refused. docs/diagnosing.md has the rules in words.
#pragma once

#include <string_view>
#include <vector>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

struct OutOfMemory {
  enum class Conclusion { kLeftovers, kFragmentation, kOtherProcesses, kLimit, kTooLarge };

  struct Leftover {
    const Run* run;
    Amount amount;
  };

  // Some blocks of one site.
  struct Share {
    const Origin* origin;
    const Run* run;  // of the first; null for the baseline
    Amount amount;
    uint64_t pinned_bytes;  // free in the segments that they lie in
    std::vector<Holding> holdings;
  };

  AllocationFailure request;
  const ProcessImage* image;
  const Run* run;  // the innermost that was open, if any was
  const Origin* origin;
  Conclusion conclusion;

  // These add up to the device's size.
  uint64_t this_run_bytes = 0;
  uint64_t earlier_runs_bytes = 0;
  uint64_t baseline_bytes = 0;
  uint64_t pool_free_bytes = 0;
  uint64_t other_processes_bytes = 0;
  int64_t overhead_bytes = 0;  // below zero if managed memory is not all on the device
  uint64_t free_bytes = 0;

  uint64_t total_bytes = 0;
  uint64_t largest_gap_bytes = 0;
  std::vector<Leftover> leftovers;  // the largest first
  std::vector<std::pair<const ProcessImage*, uint64_t>> other_processes;
  std::vector<Share> largest;             // of what no earlier run left
  std::vector<Share> pins;                // for fragmentation, the worst first
  std::vector<const Run*> reproduced_by;  // the fewest runs that still lead to it, in their order
  std::vector<std::string> culprits;  // the ids of the findings without which it would have fitted

  [[nodiscard]] bool size_is_suspect() const {
    return image->simulator.may_have_invented(request.bytes);
  }
  // The test around `run`, or else `run` itself.
  [[nodiscard]] const Run* victim() const;
};

std::string_view name_of(OutOfMemory::Conclusion conclusion);

class OutOfMemoryAnalysis : public LedgerObserver {
 public:
  static constexpr size_t kMostExplained = 100;

  // A process that never exited is taken for dead only if the command is known not to have passed.
  OutOfMemoryAnalysis(const Ledger& ledger, bool unfinished_is_dead)
      : ledger_(ledger), unfinished_is_dead_(unfinished_is_dead) {}

  void ran_out(const AllocationFailure& request, const Event& event) override;

  // Also marks the findings that caused one.
  std::vector<OutOfMemory> explain(std::vector<Finding>& findings, SiteTable& sites,
                                   const HolderTable& holders) const;
  void note_the_others(const Trace& trace, Notices& notices) const;

 private:
  const Ledger& ledger_;
  bool unfinished_is_dead_;
  std::vector<std::pair<AllocationFailure, Snapshot>> failures_;
  uint64_t unexplained_ = 0;
};

}  // namespace vramtrace
