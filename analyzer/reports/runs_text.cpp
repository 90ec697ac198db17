// How many runs there were, as the user would count them.
#include <fmt/core.h>

#include "analyzer/reports/wording.h"

namespace vramtrace {
namespace {

// Who chose the runs. Where there are several kinds, the first stands for all.
enum class Chooser { kUser, kNotebook, kFramework, kInference };

Chooser chooser_of(const Run& run) {
  const RecordedRun& recorded = *run.recorded;
  if (recorded.inferred) return Chooser::kInference;
  return !recorded.automatic || recorded.whole_process ? Chooser::kUser
         : recorded.test                               ? Chooser::kNotebook
                                                       : Chooser::kFramework;
}

// Each process makes the same runs, so the one with the most stands for all.
uint64_t count_of(const std::vector<const Run*>& runs) {
  std::map<const ProcessImage*, uint64_t> counts;
  uint64_t most = 0;
  for (const Run* run : runs)
    most = std::max(most, counts[run->image] += run->recorded->repetitions);
  return most;
}

}  // namespace

std::string runs_text(const RunTable& table, const Finding* finding) {
  Chooser chooser = Chooser::kInference;
  for (const Run& run : table.runs()) chooser = std::min(chooser, chooser_of(run));
  if (finding && chooser != Chooser::kUser) chooser = chooser_of(*finding->blocks().front().run);

  std::vector<const Run*> runs, outer;
  std::set<std::string_view> names;
  bool repeated = false;
  for (const Run& run : table.runs()) {
    if (!run.series || chooser_of(run) != chooser ||
        (run.recorded->inferred && run.recorded->parent != 0))
      continue;
    if (chooser == Chooser::kFramework && run.has_children) {
      outer.push_back(&run);
      continue;
    }
    const bool repetition = run.series->kind == Series::Kind::kRepetitions;
    repeated |= repetition;
    names.insert(repetition ? run.series->name : run.name());
    runs.push_back(&run);
  }
  const uint64_t count = count_of(runs);
  if (chooser == Chooser::kInference) return count_text(count, "inferred iteration");
  if (chooser == Chooser::kNotebook) return count_text(count, "cell");
  if (names.size() == 1 && !outer.empty())
    return fmt::format("{} in {}", count_text(count, *names.begin()),
                       count_text(count_of(outer), outer.front()->name()));
  if (names.size() == 1) return fmt::format("{} of {}", count_text(count, "run"), *names.begin());
  return repeated ? count_text(count, "run")
                  : count_text(names.size(), !runs.empty() && runs.front()->recorded->is_benchmark
                                                 ? "benchmark"
                                                 : "test");
}

}  // namespace vramtrace
