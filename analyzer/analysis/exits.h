// Judges what a native process never frees, where the ends of its runs do not show that.
#pragma once

#include "analyzer/analysis/peak.h"
#include "analyzer/analysis/trends/judgement.h"

namespace vramtrace {

class ExitAnalysis : public LedgerObserver {
 public:
  ExitAnalysis(const IndexedTrace& trace, const Ledger& ledger, RunTable& runs, SiteTable& sites);

  void run_began(const Run& run) override;
  void suite_changed(const ProcessImage& image, bool has_ended) override;
  void abandoned(const Block& block, bool by_reset) override;

  // Adds its own judgements, and notes in all of them how their blocks ended.
  void judge(std::vector<Judgement>& judgements);

  // What programs that mark their runs made outside them, and never freed. That is their baseline.
  [[nodiscard]] std::vector<Residents::Share> unfreed_baseline() const;

 private:
  struct Process {
    bool is_judged = false;
    bool is_marked = false;
    std::vector<const Run*> runs;    // the outermost, so far
    std::set<const Run*> resetting;  // those that a reset followed before the next began
    const Run* whole = nullptr;      // a stand-in
    uint64_t serial_before_suite = 0;
    size_t runs_before_suite = 0;
    std::map<std::string, size_t> suites;  // how often each ran
  };

  static bool resets_after_each_run(const Process& process);
  const Run* whole_of(Process& process);
  void judge_suites(std::vector<Survivor>& own, std::vector<Judgement>& judgements);

  const Ledger& ledger_;
  RunTable& runs_;
  SiteTable& sites_;
  std::vector<Process> processes_;
  std::vector<Survivor> abandoned_, left_by_suites_, baseline_;
};

}  // namespace vramtrace
