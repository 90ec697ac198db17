// Follows the blocks that outlive the runs of one series, and judges each site at its end.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "analyzer/verdicts/history.h"
#include "analyzer/verdicts/sites.h"
#include "analyzer/verdicts/trend.h"
#include "analyzer/verdicts/verdict.h"

namespace vramtrace {

struct Survivor {
  Block block;
  const Origin* origin;
  const Run* run;     // the one that made it, or before which it was made
  bool between_runs;  // or by a shared fixture, which is no more the run's own doing
};

// A verdict on one site in one series.
struct Judgement {
  Verdict verdict;
  const Series* series;
  std::vector<Survivor> live;  // at the end of the series
  // For a verdict about blocks that are gone: a sample of them, and the most that were live at
  // once.
  std::vector<Survivor> gone;
  Amount most_gone;
  Trend trend;
  bool aftermath = false;  // left by tests that were cut short for want of memory
};

class SeriesJudge {
 public:
  explicit SeriesJudge(const Series& series) : series_(series) {}

  void survived(const Survivor& survivor);
  void freed(uint64_t serial);

  // Call after the run's survivors. Returns the judgements if it was the last run.
  std::vector<Judgement> run_ended(const Run& run);
  [[nodiscard]] bool is_over() const { return runs_.size() == series_.length; }
  [[nodiscard]] bool has_started() const { return !runs_.empty(); }

 private:
  struct Strand {
    History history;
    std::vector<Survivor> live;     // filled in at the end
    std::map<Step, Survivor> gone;  // one for each test, or the latest among repetitions
  };
  struct SiteStrands {
    Strand whole;
    std::map<size_t, Strand> paths;
    std::map<Step, Amount> change_in_gone;  // in the blocks that were freed later
  };
  struct Followed {
    Survivor survivor;
    Step step;
  };

  void judge_repeated(const Site& site, SiteStrands& strands, std::vector<Judgement>& into) const;
  void judge_tested(const Site& site, SiteStrands& strands, std::vector<Judgement>& into) const;

  const Series& series_;
  std::vector<const Run*> runs_;
  std::unordered_map<uint64_t, Followed> followed_;
  std::map<const Site*, SiteStrands> sites_;
  std::set<History*> changed_;
};

}  // namespace vramtrace
