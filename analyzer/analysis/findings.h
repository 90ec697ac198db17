// One finding for each site and verdict, from the judgements of all series and processes.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/analysis/holders.h"
#include "analyzer/analysis/sites/line_ranks.h"
#include "analyzer/analysis/trends/judgement.h"

namespace vramtrace {

// Why a finding that might have failed does not.
struct Excuse {
  enum class Kind { kSuppression, kBaseline };

  Kind kind;
  std::string reason;
};

struct Finding {
  std::string id;
  std::string group;  // the same for the findings that have one holder
  size_t rank_in_function = 0;
  Verdict verdict;
  bool fails = false;         // the gate decides these two
  bool leaves_doubt = false;  // and so makes the result inconclusive
  Amount amount;
  const Origin* origin = nullptr;       // of most of the bytes
  const Series* series = nullptr;       // in which most of them were judged
  std::vector<Survivor> live;           // oldest first
  Trend trend;                          // over that series
  std::vector<const Origin*> freed_at;  // where other blocks of the site were freed
  std::vector<Survivor> gone;           // see Judgement
  std::vector<Holding> holdings;
  std::set<std::string> labels;  // the names that the program gave its blocks
  bool site_never_frees = false;
  const Retainers* retainers = nullptr;  // of most of the bytes
  std::optional<Excuse> excuse;
  std::optional<Amount> in_baseline;  // only with a baseline; nothing at all if it is new
  bool aftermath = false;             // see Judgement
  bool caused_out_of_memory = false;  // a request that was refused would have fitted without it

  [[nodiscard]] const Site& site() const { return *origin->site; }
  [[nodiscard]] bool needs_attention() const { return fails || verdict <= Verdict::kFreedLate; }
  [[nodiscard]] bool size_is_suspect() const;  // of a block, on the simulator
  // The blocks that the finding is about.
  [[nodiscard]] const std::vector<Survivor>& blocks() const { return live.empty() ? gone : live; }
  [[nodiscard]] bool are_all(Abandonment abandonment) const {
    return std::ranges::all_of(
        blocks(), [&](const Survivor& each) { return each.abandonment == abandonment; });
  }
  [[nodiscard]] std::vector<const Run*> runs() const;
  [[nodiscard]] std::set<uint32_t> devices() const;
  [[nodiscard]] std::set<uint32_t> ranks() const;
};

std::string stable_id(std::string_view text);
std::string amount_text(const Site& site, Amount amount);  // "8 bytes in 2 blocks", "3 streams"

// The gravest and largest first.
std::vector<Finding> merge_into_findings(std::vector<Judgement> judgements, LineRanks& ranks);

}  // namespace vramtrace
