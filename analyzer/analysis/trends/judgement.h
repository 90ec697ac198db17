// Decides every verdict: on a site when its series ends, and finally once the trace has ended.
// docs/verdicts.md has the rules in words.
#pragma once

#include <array>
#include <optional>

#include "analyzer/analysis/holders.h"
#include "analyzer/analysis/trends/concatenations.h"
#include "analyzer/analysis/trends/late_peak.h"
#include "analyzer/analysis/trends/trend.h"
#include "analyzer/analysis/trends/verdict.h"

namespace vramtrace {

// Of a native program's block that no free released.
enum class Abandonment { kNone, kNeverFreed, kByReset, kByRoutineReset };

struct Survivor {
  Block block;
  const Origin* origin;
  const Run* run;     // the one that made it, or before which it was made
  bool between_runs;  // or by a shared fixture, which is no more the run's own doing
  bool suppressed = false;
  const Retainers* retainers = nullptr;
  Abandonment abandonment = Abandonment::kNone;
};

// A reset or an exit is no way for a native program to release its own memory.
inline bool should_be_freed(const Block& block, const Origin& origin) {
  return block.image->is_judged_at_exit() && !origin.site->is_object() &&
         !origin.site->is_cache() && !origin.is_made_by_library && !origin.stack.frames.empty();
}

inline std::vector<Block> blocks_of(std::span<const Survivor> survivors) {
  std::vector<Block> blocks;
  for (const Survivor& each : survivors) blocks.push_back(each.block);
  return blocks;
}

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
  bool aftermath = false;     // left by tests that failed
  bool had_turnover = false;  // blocks were freed while it piled up
  bool is_by_exit = false;    // no run's end showed it
};

// What one call path, or a whole site, left.
struct PathSeries {
  History history;
  bool changed = false;           // since the last run ended
  std::vector<Survivor> live;     // filled in at the end
  std::map<Step, Survivor> gone;  // one for each test, or the latest among repetitions
  // Of the blocks that are gone: how many went before the next run began, and how many later.
  size_t only_returned = 0, carried_over = 0;
};

struct SiteSeries {
  PathSeries whole;
  std::map<size_t, PathSeries> paths;  // empty while there is only the first
  std::optional<size_t> first_path;
  LatePeak late_peak;

  // The second is null if it would equal the first.
  std::array<PathSeries*, 2> of(size_t path);
};

// `runs` has the run of each step. A trend gets at most `most_points`.
std::vector<Judgement> judge_site(const Site& site, SiteSeries& left, const Series& series,
                                  std::span<const Run* const> runs, size_t most_points);

// What released a block after its series had been judged.
enum class Fate { kKept, kCleanUp, kLaterWork, kEndOfEpoch };
using Fates = HashMap<uint64_t, Fate>;  // by serial

std::vector<Judgement> settle(std::vector<Judgement> judgements, const Fates& fates,
                              const Concatenations& concatenations, HolderTable& holders);

}  // namespace vramtrace
