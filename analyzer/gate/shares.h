// Whose blocks a finding has: which ranks', and within each rank, which tests'.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

// The names of a trace's tests, and of its repeated work.
using Works = std::set<std::string, std::less<>>;
Works works_in(const RunTable& runs);

// It points into no trace.
class Shares {
 public:
  Shares(const Trace& trace, const Finding& finding);

  // Whether these have as much as `later` has, where `later` has it. `in_both` is what both traces
  // ran.
  [[nodiscard]] bool cover(const Shares& later, const Works& in_both) const;

 private:
  struct Share {
    std::multiset<uint64_t> sizes;  // of its blocks; an object counts as one byte
    uint64_t total = 0;
    uint32_t repetitions = 0;  // 0 for a test, or for what does not rise
    uint32_t rises = 0;
  };
  using Rank = std::map<std::string, Share>;  // by work

  static bool covers(const Share& earlier, const Share& later);
  static bool covers(const Rank& earlier, const Rank& later, const Works& in_both);

  std::vector<Rank> ranks_;  // all of the trace's, those with the most first
};

}  // namespace vramtrace
