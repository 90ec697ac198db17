#include "analyzer/ledger/runs.h"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/trace/limits.h"

namespace vramtrace {
namespace {

// Runs with the same one are the same work. A process that is one test has no peer.
std::pair<bool, std::string_view> work_of(const Run& run) {
  const RecordedRun& recorded = *run.recorded;
  return {!recorded.spec.empty(), recorded.spec.empty() ? recorded.name : recorded.spec};
}

bool contains(const Run& outer, const Run& inner) {
  return !outer.finished() || outer.end_time() >= inner.end_time();
}

const Run* parent_in_process(const Run& run) {
  return run.parent && run.parent->image == run.image ? run.parent : nullptr;
}

}  // namespace

RunTable::RunTable(const Trace& trace) {
  for (const auto& image : trace.images) {
    for (const RecordedRun& recorded : image->runs) runs_.push_back({0, image.get(), &recorded});
  }
  std::ranges::stable_sort(runs_, {}, [](const Run& run) {
    return std::pair(run.image->clock, run.recorded->begin_time);
  });
  for (uint32_t id = 0; Run & run : runs_) {
    run.id = ++id;
    by_recorded_id_[{run.image->number, run.recorded->id}] = &run;
    by_recorded_id_[{run.image->number, run.recorded->last_id}] = &run;
  }
  find_parents(trace.images.size());
  form_series();
}

Run* RunTable::find(const ProcessImage& image, uint32_t id) {
  const auto found = by_recorded_id_.find({image.number, id});
  return found == by_recorded_id_.end() ? nullptr : found->second;
}

const Run& RunTable::stand_in(const Run& neighbour, RecordedRun recorded) {
  recorded.begin_time = neighbour.recorded->begin_time;
  recorded.end_time = neighbour.end_time();
  auto& [its_record, run] = stand_ins_.emplace_back(std::move(recorded), neighbour);
  run.recorded = &its_record;
  run.parent = nullptr;
  run.series = run.level;
  return run;
}

void RunTable::find_parents(size_t images) {
  std::vector<std::vector<const Run*>> open(images);
  const auto latest_around = [&](const Run& run, const ProcessImage& image) -> const Run* {
    auto& candidates = open[image.number];
    std::erase_if(candidates, [&](const Run* each) {
      return each->finished() && each->end_time() <= run.recorded->begin_time;
    });
    // Threads that do the same work at the same time are peers, even if one happens to be slower.
    const auto found = std::find_if(candidates.rbegin(), candidates.rend(), [&](const Run* each) {
      return contains(*each, run) && (each->image != run.image || work_of(*each) != work_of(run));
    });
    return found == candidates.rend() ? nullptr : *found;
  };

  for (Run& run : runs_) {
    const Run* declared = find(*run.image, run.recorded->parent);
    if (declared && declared->id < run.id && contains(*declared, run)) run.parent = declared;
    for (const ProcessImage* image = run.image; image && !run.parent; image = image->parent) {
      run.parent = latest_around(run, *image);
    }
    if (run.parent) {
      Run& parent = runs_[run.parent->id - 1];
      parent.has_children = true;
      if (run.recorded->automatic) parent.last_automatic_child = &run;
    }
    open[run.image->number].push_back(&run);
  }
}

void RunTable::form_series() {
  std::map<std::pair<size_t, int>, Series*> levels;
  // By process, work, and for automatic runs their test.
  std::map<std::tuple<size_t, std::pair<bool, std::string_view>, uint32_t>, std::vector<Run*>>
      same_work;
  const auto add_series = [&](Series::Kind kind, const std::string& name) {
    return &series_.emplace_back(Series{series_.size(), kind, name});
  };

  for (Run& run : runs_) {
    int depth = 0;
    bool recursive = false;
    for (const Run* outer = parent_in_process(run); outer && !recursive;
         outer = parent_in_process(*outer)) {
      if (!outer->finished()) continue;
      recursive = work_of(*outer) == work_of(run);
      ++depth;
    }
    const RecordedRun& recorded = *run.recorded;
    const bool cut_short = recorded.ran_out_of_memory && !recorded.test && !recorded.whole_process;
    if (recursive || !run.finished() || cut_short) continue;
    if (depth >= limits::kJudgedDepth) {  // each level follows every block that is left within it
      notices_.gap("beyond-limit", fmt::format("Runs nested more than {} deep were not judged.",
                                               limits::kJudgedDepth));
      continue;
    }
    Series*& level = levels[{run.image->number, depth}];
    if (!level) level = add_series(Series::Kind::kTests, "");
    ++level->length;
    run.series = run.level = level;
    const Run* test = recorded.automatic ? run.test_around() : nullptr;
    if (!recorded.whole_process && !recorded.from_stacks)
      same_work[{run.image->number, work_of(run), test ? test->id : 0}].push_back(&run);
  }

  for (const auto& [key, runs] : same_work) {
    const RecordedRun& first = *runs.front()->recorded;
    if (runs.size() == 1 && first.spec.empty() && (first.test || !first.automatic)) continue;
    const bool one_name = runs.back()->name() == first.name;
    Series* series = add_series(Series::Kind::kRepetitions, one_name ? first.name : first.spec);
    series->length = runs.size();
    for (Run* run : runs) {
      run->series = series;
      series->repetitions += run->recorded->repetitions;
    }
  }
}

}  // namespace vramtrace
