// Follows the blocks that outlive the runs of one series, and judges each site at its end.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "analyzer/verdicts/late_peak.h"
#include "analyzer/verdicts/sites.h"
#include "analyzer/verdicts/trend.h"
#include "analyzer/verdicts/verdict.h"

namespace vramtrace {

struct Survivor {
  Block block;
  const Origin* origin;
  const Run* run;     // the one that made it, or before which it was made
  bool between_runs;  // or by a shared fixture, which is no more the run's own doing
  bool suppressed = false;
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
    bool changed = false;           // since the last run ended
    std::vector<Survivor> live;     // filled in at the end
    std::map<Step, Survivor> gone;  // one for each test, or the latest among repetitions
  };
  struct SiteStrands {
    Strand whole;
    std::map<size_t, Strand> paths;  // empty while there is only the first
    std::optional<size_t> first_path;
    LatePeak late_peak;

    // The second is null if it would equal the first.
    std::array<Strand*, 2> of(size_t path);
  };
  struct Followed {
    Survivor survivor;
    Step step;
    SiteStrands* site;
  };

  void note_change(Strand& strand);
  [[nodiscard]] size_t detail() const;
  void judge_repeated(const Site& site, SiteStrands& strands, std::vector<Judgement>& into) const;
  void judge_tested(const Site& site, SiteStrands& strands, std::vector<Judgement>& into) const;

  const Series& series_;
  std::vector<const Run*> runs_;
  HashMap<uint64_t, Followed> followed_;
  std::map<const Site*, SiteStrands> sites_;
  size_t strands_ = 0;
  std::vector<Strand*> changed_;
};

}  // namespace vramtrace
