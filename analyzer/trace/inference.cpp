// In a loop, most places allocate once an iteration. So the number of iterations is the count that
// most places share, and an iteration begins when the first of those places allocates.
#include "analyzer/trace/inference.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "analyzer/hash_map.h"
#include "analyzer/trace/events.h"
#include "analyzer/trace/limits.h"

namespace vramtrace {
namespace {

constexpr uint64_t kFewestIterations = 3;
constexpr auto kOutline = ImageEvents::Detail::kOutline;

bool is_in_package(const PythonFrame* frame) {
  return frame->file.find("-packages/") != std::string::npos;
}

// Gives a number to each place that allocates. One pass over the events needs one of these.
class Places {
 public:
  explicit Places(const ProcessImage& image) : image_(image) {}

  // Nothing for a repeat within one call into a Python package: a network's layers are no
  // iterations.
  [[gnu::always_inline]] std::optional<size_t> of(const Event& event) {
    Recent& recent = recent_[(event.native_stack + event.python_stack * 61) % recent_.size()];
    const std::pair ids(event.native_stack, event.python_stack);
    if (recent.ids != ids || recent.place.number == kNone)
      recent = {ids, look_up(ids, *event.pool)};
    const Place& place = recent.place;
    if (std::exchange(callers_, place.callers) != place.callers) ++calls_;
    const bool repeated =
        place.in_package && std::exchange(last_calls_[place.number], calls_) == calls_;
    return repeated ? std::nullopt : std::optional<size_t>(place.number);
  }

 private:
  using StackPair = std::pair<uint32_t, uint32_t>;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Place {
    uint32_t number = kNone;
    uint32_t callers : 31 = 0;  // a number for its Python frames outside packages
    bool in_package : 1 = false;
  };
  struct Recent {
    StackPair ids;
    Place place;
  };

  [[gnu::noinline]] Place look_up(StackPair ids, const Pool& pool) {
    const auto [known, is_new] = by_ids_.try_emplace(ids);
    if (is_new) known.value() = describe(ids.first, ids.second, pool);
    last_calls_.resize(by_frames_.size());
    return known->second;
  }

  Place describe(uint32_t native_stack, uint32_t python_stack, const Pool& pool) {
    std::vector<NativeFrame> native;
    if (const Stack* stack = image_.stack(native_stack)) native = stack->native;
    // An interpreter's own frames change as it optimizes the same Python line.
    const auto in_interpreter = [&](const NativeFrame& frame) {
      return python_stack != 0 && frame.module && is_python_interpreter(frame.module->path);
    };
    native.erase(std::ranges::find_if(native, in_interpreter), native.end());

    std::vector<const PythonFrame*> python;
    const Stack* stack = image_.stack(python_stack);
    for (int callers = 0; stack && callers < limits::kCallers; ++callers, stack = stack->caller) {
      python.insert(python.end(), stack->python.begin(), stack->python.end());
    }
    const bool in_package = !python.empty() && is_in_package(python.front()) &&
                            pool.layer != field::Layer::LAYER_DRIVER;
    std::erase_if(python, is_in_package);
    return {by_frames_.try_emplace({python_stack, native}, by_frames_.size()).first->second,
            by_callers_.try_emplace(python, by_callers_.size()).first->second, in_package};
  }

  const ProcessImage& image_;
  HashMap<StackPair, Place> by_ids_;
  std::map<std::pair<uint32_t, std::vector<NativeFrame>>, uint32_t> by_frames_;
  std::map<std::vector<const PythonFrame*>, uint32_t> by_callers_;
  std::array<Recent, 2048> recent_;
  uint32_t callers_ = 0;
  uint64_t calls_ = 1;
  std::vector<uint64_t> last_calls_;  // in which each place allocated
};

struct Activity {
  uint64_t count = 0;
  uint64_t first = 0;  // among all allocations
  uint64_t last = 0;
};

[[gnu::always_inline]] inline bool is_memory_allocation(const Event& event) {
  return event.type == Event::Type::kAllocation && event.index != 0 && !event.preexisting &&
         event.pool->kind != field::MemoryKind::MEMORY_OBJECT;
}

[[gnu::always_inline]] inline bool is_shutdown(const Event& event) {
  return event.type == Event::Type::kPhase &&
         static_cast<field::PhaseKind>(event.address) == field::PhaseKind::PHASE_SHUTDOWN;
}

struct Mark {
  RecordIndex index;
  uint64_t time;
};

// Evenly spaced allocations: the one at position 0, at `spacing`, at twice that, and so on.
struct Milestones {
  static constexpr size_t kMost = 4096;

  struct Milestone {
    Mark mark;
    uint64_t frees;  // so far
  };

  [[gnu::noinline]] void add(Milestone milestone) {
    all.push_back(milestone);
    if (all.size() < kMost) return;
    for (size_t kept = 0; kept < kMost / 2; ++kept) all[kept] = all[2 * kept];
    all.resize(kMost / 2);
    spacing *= 2;
  }

  std::vector<Milestone> all;
  uint64_t spacing = 1;
};

// Places are numbered in the order that they first allocate.
std::vector<Activity> activity_of_places(const ProcessImage& image, Milestones& milestones) {
  Places places(image);
  std::vector<Activity> activities;
  uint64_t position = 0, frees = 0;
  ImageEvents(image).for_each<kOutline>([&](const Event& event) __attribute__((always_inline)) {
    frees += event.type == Event::Type::kFree;
    const std::optional<size_t> place =
        is_memory_allocation(event) ? places.of(event) : std::nullopt;
    if (!place) return;
    if (*place == activities.size()) activities.push_back({.first = position});
    if ((position & (milestones.spacing - 1)) == 0)
      milestones.add({{event.index, event.time}, frees});
    ++activities[*place].count;
    activities[*place].last = position++;
  });
  return activities;
}

// Only places that span most of the work vote, so that a loop which sets things up does not.
std::optional<size_t> choose_anchor(const std::vector<Activity>& activities, size_t fewest_places) {
  uint64_t widest = 0;
  for (const Activity& each : activities) {
    if (each.count >= kFewestIterations) widest = std::max(widest, each.last - each.first);
  }
  std::map<uint64_t, std::vector<size_t>> places_by_count;
  for (size_t place = 0; place < activities.size(); ++place) {
    const Activity& each = activities[place];
    if (each.count >= kFewestIterations && (each.last - each.first) * 2 >= widest) {
      places_by_count[each.count].push_back(place);
    }
  }
  if (places_by_count.empty()) return std::nullopt;
  const auto votes = [](const auto& entry) { return std::pair(entry.second.size(), entry.first); };
  const auto& [commonest, voters] = *std::ranges::max_element(places_by_count, {}, votes);
  if (voters.size() < fewest_places) return std::nullopt;
  // A network that repeats its layers has more places in those than in the step around them.
  for (const auto& [count, places] : places_by_count) {
    if (commonest % count == 0 && places.size() >= std::max<size_t>(3, voters.size() / 4)) {
      return places.front();
    }
  }
  return voters.front();
}

struct Iteration {
  uint64_t allocations = 0;
  uint64_t trailing_frees = 0;  // since the last of those
};

// Nothing marks where the last iteration ends, so it is given the shape of the one before.
// Returns nothing for a loop that only fills a collection which the program later releases.
std::vector<Mark> find_boundaries(const ProcessImage& image,
                                  const std::vector<Activity>& activities, size_t anchor) {
  Places places(image);
  std::vector<Mark> marks;
  Mark end{};
  Iteration previous, current;
  uint64_t frees_within = 0, frees_after = 0;
  bool in_last = false, is_over = false;
  ImageEvents(image).for_each<kOutline>([&](const Event& event) __attribute__((always_inline)) {
    if (is_over) return;
    if (is_memory_allocation(event)) {
      const std::optional<size_t> place = places.of(event);
      if (place == anchor) {
        marks.push_back({event.index, event.time});
        in_last = marks.size() == activities[anchor].count;
        previous = std::exchange(current, {});
      } else if ((place && activities[*place].count < 2) ||
                 (in_last && current.allocations >= previous.allocations)) {
        return;
      }
      current = {current.allocations + 1, 0};
    } else if (event.type == Event::Type::kFree && event.index != 0 && !marks.empty()) {
      ++(in_last ? frees_after : frees_within);
      if (++current.trailing_frees > previous.trailing_frees && in_last) return;
    } else {
      const bool ran_out = event.type == Event::Type::kShortage &&
                           image.fatal_shortages.contains(RecordIndex{event.index});
      is_over = in_last && (ran_out || is_shutdown(event));
      if (!in_last || !ran_out) return;
    }
    end = {event.index + 1, event.time};
  });
  if (frees_within == 0 && frees_after >= marks.size()) return {};
  // The trace of a process that goes on can stop in the middle of an iteration.
  const bool is_partial = current.allocations < previous.allocations ||
                          current.trailing_frees < previous.trailing_frees;
  const bool was_cut = image.detached || (!image.exited && is_partial);
  if (!was_cut || !image.fatal_shortages.empty()) marks.push_back(end);
  return marks;
}

// A server's places allocate as its requests come, and share a count only by chance.
bool is_irregular(const std::vector<Activity>& activities, const Activity& anchor) {
  size_t busy = 0, in_step = 0;
  for (const Activity& each : activities) {
    if (each.count * 2 < anchor.count) continue;
    ++busy;
    in_step += each.count % anchor.count == 0;
  }
  return in_step * 10 < busy;
}

// Such work's blocks live for any number of its "iterations", so it is judged over longer
// stretches. Nothing if it is short or frees nothing, as when it only sets things up.
std::vector<Mark> find_stretches(const Milestones& milestones, const Activity& anchor) {
  constexpr size_t kStretches = 100;
  const size_t first = anchor.first / milestones.spacing, last = anchor.last / milestones.spacing;
  if (anchor.count <= 2 * kStretches || last - first < kStretches ||
      milestones.all[first].frees == milestones.all[last].frees) {
    return {};
  }
  std::vector<Mark> marks;
  for (size_t stretch = 0; stretch <= kStretches; ++stretch) {
    marks.push_back(milestones.all[first + stretch * (last - first) / kStretches].mark);
  }
  return marks;
}

}  // namespace

void infer_runs(ProcessImage& image) {
  constexpr size_t kMostLoops = 8;
  Milestones milestones;
  const std::vector<Activity> activities = activity_of_places(image, milestones);
  std::vector<Activity> remaining = activities;
  std::map<RecordIndex, std::vector<Mark>> loops;  // by where they begin
  // After the main loop, any other that is apart from it and does as much as a step of work does.
  for (size_t found = 0; found < kMostLoops; ++found) {
    const std::optional<size_t> anchor = choose_anchor(remaining, found == 0 ? 1 : 3);
    if (!anchor) break;
    std::vector<Mark> marks;
    if (is_irregular(remaining, activities[*anchor]))
      marks = find_stretches(milestones, activities[*anchor]);
    if (marks.empty()) {
      marks = find_boundaries(image, activities, *anchor);
    } else {
      image.notices.note(
          "The allocations follow no fixed pattern, so stretches of them stand for iterations.");
    }
    if (!marks.empty()) loops[marks.front().index] = marks;
    for (Activity& each : remaining) {
      if (each.first <= activities[*anchor].last && each.last >= activities[*anchor].first)
        each.count = 0;
    }
  }

  for (size_t number = 0; const auto& [begin, marks] : loops) {
    const std::string name =
        "inferred iteration" + (++number > 1 ? " of loop " + std::to_string(number) : "");
    for (size_t next = 1; next < marks.size(); ++next) {
      image.runs.push_back(
          {.id = static_cast<uint32_t>(image.runs.size() + 1),
           .name = name,
           .begin_time = marks[next - 1].time,
           .end_time = marks[next].time,
           .inferred = true,
           .ran_out_of_memory =
               next + 1 == marks.size() && image.fatal_shortages.contains(marks[next].index - 1)});
      image.inferred_boundaries.push_back(marks[next - 1].index);
      image.inferred_boundaries.push_back(marks[next].index);
    }
  }
}

}  // namespace vramtrace
