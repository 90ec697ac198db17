// The runs of all processes: how they nest, and which are compared with which.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "analyzer/ledger/device_use.h"
#include "analyzer/trace/trace.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

// Runs of one process whose ends are compared with each other.
struct Series {
  enum class Kind {
    kRepetitions,  // of the same work
    kTests,        // all runs at one depth; only those that are not repetitions are judged here
  };

  size_t number;
  Kind kind;
  std::string name;          // of the repeated work
  uint32_t length = 0;       // how many of its runs ended
  uint64_t repetitions = 0;  // that they stand for
};

struct Run {
  uint32_t id;  // from 1, in the order that runs began
  const ProcessImage* image;
  const RecordedRun* recorded;
  const Run* parent = nullptr;  // perhaps in an ancestor process
  bool has_children = false;
  const Run* last_automatic_child = nullptr;

  // Both are null for a run that is not judged: it never ended, is recursive, or lies too deep.
  const Series* series = nullptr;  // where what it leaves is judged
  const Series* level = nullptr;   // the kTests series of its depth

  // The replay fills these in.
  bool has_begun = false;
  bool has_ended = false;
  uint64_t peak_bytes = 0;
  uint64_t live_bytes_at_begin = 0;
  uint64_t live_bytes_at_end = 0;
  uint64_t host_bytes_at_end = 0;
  uint64_t objects_at_end = 0;
  std::vector<DeviceUse> devices;  // of its own process, at its end
  uint64_t temporary_bytes = 0;    // the sum of the blocks that it both made and freed

  [[nodiscard]] const std::string& name() const { return recorded->name; }
  // Itself, if it is one. Null if there is none.
  [[nodiscard]] const Run* test_around() const {
    return recorded->test ? this : parent ? parent->test_around() : nullptr;
  }
  [[nodiscard]] bool finished() const { return recorded->end_time.has_value(); }
  // Of a test. One that its process never got out of has failed too.
  [[nodiscard]] bool has_failed() const {
    return recorded->test &&
           (recorded->failed || recorded->ran_out_of_memory || (!finished() && !image->detached));
  }
  [[nodiscard]] uint64_t end_time() const { return recorded->end_time.value_or(image->last_time); }
  // Of the slowest, if it stands for several.
  [[nodiscard]] uint64_t duration() const {
    return finished() ? recorded->time_of_slowest() : end_time() - recorded->begin_time;
  }
};

class RunTable {
 public:
  explicit RunTable(const Trace& trace);
  RunTable(const RunTable&) = delete;

  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  [[nodiscard]] const std::deque<Series>& series() const { return series_; }
  [[nodiscard]] const Notices& notices() const { return notices_; }

  // By its id in the file. Null if there is none.
  Run* find(const ProcessImage& image, uint32_t id);

  // For code outside the runs that is judged like a test. It is in no list, and has its neighbour's
  // id.
  const Run& stand_in(const Run& neighbour, RecordedRun recorded);

 private:
  void find_parents(size_t images);
  void form_series();

  std::vector<Run> runs_;
  std::deque<std::pair<RecordedRun, Run>> stand_ins_;
  std::deque<Series> series_;
  HashMap<std::pair<size_t, uint32_t>, Run*> by_recorded_id_;
  Notices notices_;
};

}  // namespace vramtrace
