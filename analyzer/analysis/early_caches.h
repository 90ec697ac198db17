// Finds the known caches that libraries made outside any run.
#pragma once

#include "analyzer/analysis/trends/judgement.h"

namespace vramtrace {

class EarlyCaches : public LedgerObserver {
 public:
  EarlyCaches(const Ledger& ledger, SiteTable& sites) : ledger_(ledger), sites_(sites) {}

  void run_ended(const Run& run, const Survivors&) override;

  std::vector<Judgement> judgements();

 private:
  struct Process {
    size_t runs_ended = 0;
    const Run* first = nullptr;  // that is judged
  };

  const Ledger& ledger_;
  SiteTable& sites_;
  std::map<const ProcessImage*, Process> processes_;
  std::vector<Survivor> caches_;
};

}  // namespace vramtrace
