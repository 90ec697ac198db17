// Follows the blocks that outlive the runs of one series, site by site.
#pragma once

#include "analyzer/analysis/trends/judgement.h"

namespace vramtrace {

class SeriesTracker {
 public:
  explicit SeriesTracker(const Series& series) : series_(series) {}

  void run_began() { is_in_run_ = true; }
  void survived(const Survivor& survivor);
  void freed(uint64_t serial);

  // Call after the run's survivors. Returns the judgements if it was the last run.
  std::vector<Judgement> run_ended(const Run& run);
  [[nodiscard]] bool is_over() const { return runs_.size() == series_.length; }
  [[nodiscard]] const Run& last_run() const { return *runs_.back(); }
  [[nodiscard]] bool has_started() const { return !runs_.empty(); }

 private:
  struct Followed {
    Survivor survivor;
    Step step;
    SiteSeries* site;
  };

  void note_change(PathSeries& path);
  void note_turnover();
  [[nodiscard]] bool had_turnover_beside(const std::vector<Survivor>& pile) const;
  [[nodiscard]] size_t detail() const;

  const Series& series_;
  std::vector<const Run*> runs_;
  HashMap<uint64_t, Followed> followed_;
  std::map<const Site*, SiteSeries> sites_;
  size_t path_count_ = 0;
  bool is_in_run_ = false;
  std::vector<Step> turnover_;  // the steps at which blocks were freed
  std::vector<PathSeries*> changed_;
};

}  // namespace vramtrace
