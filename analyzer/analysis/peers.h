// Compares the ranks of a job, or failing those its workers, with each other.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/analysis/findings.h"
#include "analyzer/analysis/reconciliation.h"

namespace vramtrace {

// Each of `images` once: "ranks 0-2, 7", "worker gw0, worker gw1". A long list is cut short.
std::string labels_text(const std::vector<const ProcessImage*>& images);

// What a finding has in one rank, worker or other process.
struct Portion {
  const ProcessImage* image;
  Amount amount;
};

// Ranks first, in their order. For `freed-late` it has every block that was freed late.
std::vector<Portion> portions_of(const Finding& finding);

class Peers {
 public:
  explicit Peers(const Trace& trace);

  // "all 4 ranks", "rank 2 only, of 4". Empty if the trace has no ranks or workers to tell apart.
  [[nodiscard]] std::string spread_of(const Finding& finding) const;
  // " on rank 2", for a headline. Empty unless the finding is in just one of several.
  [[nodiscard]] std::string lone_holder_of(const Finding& finding) const;
  // Of a rank that ends with much more memory in use than the others.
  [[nodiscard]] std::optional<std::string> imbalance(
      const std::vector<DeviceAccount>& accounts) const;

 private:
  std::set<uint32_t> ranks_;
  std::set<std::string> workers_;  // that are no rank, nor a rank's helper
};

// Gaps for the ranks and workers that died. Returns the images that these account for.
std::set<const ProcessImage*> check_ranks(const Trace& trace, Notices& notices);

}  // namespace vramtrace
