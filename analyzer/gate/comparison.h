// How two traces of the same work differ.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/gate/report.h"

namespace vramtrace {

// Both reports must have taken a census.
struct Comparison {
  Comparison(const Report& a, const Report& b);

  struct SiteChange {
    const Report* report;  // B's, unless only A has the site
    const Origin* origin;
    uint64_t a_bytes;
    uint64_t b_bytes;
  };

  // The most of any of a test's runs, above what was there when it began.
  struct Use {
    uint64_t peak_bytes = 0;
    uint64_t left_bytes = 0;
    uint64_t inherited_bytes = 0;  // what was there when it first began

    [[nodiscard]] bool is_like(const Use& other) const {
      return peak_bytes == other.peak_bytes && left_bytes == other.left_bytes;
    }
  };

  struct TestChange {
    std::string name;
    std::optional<Use> a;
    std::optional<Use> b;
  };

  // A test whose leftovers starved another in one trace, and what it did in the other.
  struct Suspect {
    const OutOfMemory* failure;
    bool in_b;
    const Run* run;
    uint64_t bytes;
    bool came_first_in_both;
  };

  const Report& a;
  const Report& b;
  std::vector<SiteChange> sites;       // the largest gain first
  std::vector<SiteChange> peak_sites;  // likewise, at each one's peak
  std::vector<TestChange> tests;       // likewise
  std::vector<Suspect> suspects;
  bool same_order;
};

std::string comparison_text(const Comparison& comparison, const std::string& a_name,
                            const std::string& b_name);
std::string comparison_json(const Comparison& comparison, const std::string& a_name,
                            const std::string& b_name);

}  // namespace vramtrace
