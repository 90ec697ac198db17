// Keeps a long row of repetitions short, by joining neighbours into runs that stand for several.
#pragma once

#include "analyzer/trace/limits.h"
#include "analyzer/trace/process_image.h"

namespace vramtrace {

class RepetitionJoiner {
 public:
  // Call when the last of the runs has ended.
  void last_ended(std::vector<RecordedRun>& runs) {
    if (runs.size() == 1 || !is_repetition(runs.end()[-2], runs.back())) {
      *this = RepetitionJoiner();
      first_ = runs.size() - 1;
    } else if (runs.end()[-2].repetitions < each_) {
      join(runs.end()[-2], runs.back());
      runs.pop_back();
    } else if (runs.size() - first_ > limits::kRepetitions) {
      size_t kept = first_;
      for (size_t place = first_; place < runs.size(); place += 2, ++kept) {
        if (place + 1 < runs.size()) join(runs[place], runs[place + 1]);
        std::swap(runs[kept], runs[place]);
      }
      runs.resize(kept);
      each_ *= 2;
    }
  }

  // Call when any other has.
  void other_ended(const std::vector<RecordedRun>& runs) { *this = {}, first_ = runs.size(); }

 private:
  static bool is_repetition(const RecordedRun& a, const RecordedRun& b) {
    return a.end_time && *a.end_time <= b.begin_time && !a.test && !b.test &&
           !a.ran_out_of_memory && !b.ran_out_of_memory && a.parent == b.parent &&
           a.spec == b.spec && (!a.spec.empty() || a.name == b.name);
  }

  static void join(RecordedRun& earlier, const RecordedRun& later) {
    earlier.longest_time = std::max(earlier.time_of_slowest(), later.time_of_slowest());
    earlier.repetitions += later.repetitions;
    earlier.last_id = later.last_id;
    earlier.end_time = later.end_time;
  }

  size_t first_ = 0;   // of the row
  uint32_t each_ = 1;  // how many a run is to stand for
};

}  // namespace vramtrace
