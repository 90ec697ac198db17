// The sites whose device memory is live at the peak, and at the end.
#pragma once

#include <set>

#include "analyzer/analysis/free_sites.h"
#include "analyzer/ledger/block_watcher.h"

namespace vramtrace {

struct Residents {
  struct Share {
    const Origin* origin;
    Amount amount;
  };

  uint64_t bytes = 0;
  std::vector<Share> shares;  // the largest first
};

// Of one process on one device.
struct Peak : Residents {
  const ProcessImage* image = nullptr;
  uint32_t device = 0;
  uint32_t run = 0;  // the id of the test, or else of the run. 0 outside them.
  // What NVIDIA's libraries had beside a framework's pool. As in that pool's own count, it is no
  // part.
  uint64_t library_bytes = 0;
};

class PeakWatcher : public BlockWatcher {
 public:
  // With ids of runs, it finds the peak of each. Those must not nest.
  PeakWatcher(const Trace& trace, SiteTable& sites, const FreeSites& frees,
              std::set<uint32_t> runs = {});

  void made(const Block& block, const Event&) override;
  void released(const Block& block, Fate fate) override;
  void run_began(const Run& run) override;
  void run_ended(const Run& run, const Survivors&) override;

  [[nodiscard]] Peak peak() const { return highest_within(nullptr); }
  [[nodiscard]] Residents end() const;
  std::map<uint32_t, Peak> peaks_of_runs;

 private:
  // The blocks of one pair of stacks, which are named only if they turn out to matter.
  struct Tally {
    Block example;
    size_t lane;
    bool is_of_library;
    Amount now, at_peak, at_end;
    uint64_t peaks = 0;  // that its lane had had when it last changed
  };

  struct Lane {
    Peak peak;  // without its shares
    uint64_t bytes = 0, library_bytes = 0, peaks = 0;
    std::vector<size_t> tallies;
  };

  Tally& tally_of(const Block& block);
  size_t add_tally(const Block& block);
  [[nodiscard]] Peak highest_within(const ProcessImage* ancestor) const;

  SiteTable& sites_;
  const FreeSites& frees_;  // which tell a wrapper from its callers
  const std::set<uint32_t> runs_;
  std::vector<bool> has_framework_;  // of each image
  std::vector<Tally> tallies_;
  HashMap<std::tuple<const Pool*, uint32_t, uint32_t>, size_t> by_stacks_;
  std::vector<Lane> lanes_;
  std::map<std::pair<const ProcessImage*, uint32_t>, size_t> by_device_;
};

}  // namespace vramtrace
