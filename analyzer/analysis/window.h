// The change in allocation state between two boundaries.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

struct Boundary {
  uint32_t run;
  bool at_begin;

  // "7" or "7:end" is the end of run 7, "7:begin" its beginning, and "0" that of the first run.
  static Boundary parse(const std::string& text);
  [[nodiscard]] std::string describe() const;
  bool operator==(const Boundary&) const = default;
};

// What one site gained and lost between two boundaries.
struct Change {
  const Origin* origin;
  Amount added;
  Amount removed;
};

struct StateDiff {
  Boundary from;
  Boundary to;
  std::vector<Change> changes;  // the largest gain first
};

class Window : public LedgerObserver {
 public:
  // Throws a UserError for a run that the trace does not have, and later if `to` comes first.
  Window(const Ledger& ledger, const RunTable& runs, Boundary from, Boundary to);

  void run_began(const Run& run) override { reached({run.id, true}); }
  void run_ended(const Run& run, const Survivors&) override { reached({run.id, false}); }

  [[nodiscard]] StateDiff diff(SiteTable& sites) const;
  // Verdicts come from the whole trace, but each finding keeps only the blocks of the window.
  void narrow(std::vector<Finding>& findings) const;

  const Boundary from;
  const Boundary to;

 private:
  using State = std::map<uint64_t, Block>;

  void reached(Boundary boundary);
  [[nodiscard]] bool covers(const ProcessImage& image) const;
  static std::vector<Block> difference(const State& state, const State& without);

  const Ledger& ledger_;
  std::vector<const ProcessImage*> images_;
  bool has_opened_ = false;
  State at_from_;
  State at_to_;
};

}  // namespace vramtrace
