// In a loop, most places allocate once an iteration. So the number of iterations is the count that
// most places share, and an iteration begins when the first of those places allocates.
#include "analyzer/trace/inference.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analyzer/hash_map.h"
#include "analyzer/trace/events.h"
#include "analyzer/trace/limits.h"

namespace vramtrace {
namespace {

constexpr uint64_t kFewestIterations = 3;

bool is_in_package(const PythonFrame* frame) {
  return frame->file.find("-packages/") != std::string::npos;
}

// Gives a number to each place that allocates. One pass over the events needs one of these.
class Places {
 public:
  explicit Places(const ProcessImage& image) : image_(image) { by_ids_.max_load_factor(0.1F); }

  // Nothing for a repeat within one call into a Python package: a network's layers are no
  // iterations.
  std::optional<size_t> of(const Event& event) {
    const std::pair ids(event.native_stack, event.python_stack);
    auto known = by_ids_.find(ids);
    if (known == by_ids_.end()) known = by_ids_.emplace(ids, describe(event)).first;
    const Place& place = known->second;
    if (std::exchange(callers_, place.callers) != place.callers) seen_in_call_.clear();
    const bool repeated = place.in_package && !seen_in_call_.insert(place.number).second;
    return repeated ? std::nullopt : std::optional(place.number);
  }

 private:
  struct Place {
    size_t number;
    size_t callers;  // a number for its Python frames outside packages
    bool in_package;
  };

  [[gnu::noinline]] Place describe(const Event& event) {
    std::vector<NativeFrame> native;
    if (const Stack* stack = image_.stack(event.native_stack)) native = stack->native;
    // An interpreter's own frames change as it optimizes the same Python line.
    const auto in_interpreter = [&](const NativeFrame& frame) {
      return event.python_stack != 0 && frame.module && is_python_interpreter(frame.module->path);
    };
    native.erase(std::ranges::find_if(native, in_interpreter), native.end());

    std::vector<const PythonFrame*> python;
    const Stack* stack = image_.stack(event.python_stack);
    for (int callers = 0; stack && callers < limits::kCallers; ++callers, stack = stack->caller) {
      python.insert(python.end(), stack->python.begin(), stack->python.end());
    }
    const bool in_package = !python.empty() && is_in_package(python.front()) &&
                            event.pool->layer != field::Layer::LAYER_DRIVER;
    std::erase_if(python, is_in_package);
    return {by_frames_.try_emplace({event.python_stack, native}, by_frames_.size()).first->second,
            by_callers_.try_emplace(python, by_callers_.size()).first->second, in_package};
  }

  const ProcessImage& image_;
  HashMap<std::pair<uint32_t, uint32_t>, Place> by_ids_;
  std::map<std::pair<uint32_t, std::vector<NativeFrame>>, size_t> by_frames_;
  std::map<std::vector<const PythonFrame*>, size_t> by_callers_;
  size_t callers_ = 0;
  std::set<size_t> seen_in_call_;
};

struct Activity {
  uint64_t count = 0;
  uint64_t first = 0;  // among all allocations
  uint64_t last = 0;
};

bool is_memory_allocation(const Event& event) {
  return event.type == Event::Type::kAllocation && event.index != 0 && !event.preexisting &&
         event.pool->kind != field::MemoryKind::MEMORY_OBJECT;
}

// Places are numbered in the order that they first allocate.
std::vector<Activity> activity_of_places(const ProcessImage& image) {
  Places places(image);
  std::vector<Activity> activities;
  ImageEvents events(image);
  for (uint64_t position = 0; const Event* event = events.next();) {
    if (!is_memory_allocation(*event)) continue;
    const std::optional<size_t> place = places.of(*event);
    if (!place) continue;
    if (*place == activities.size()) activities.push_back({.first = position});
    ++activities[*place].count;
    activities[*place].last = position++;
  }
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

struct Mark {
  RecordIndex index;
  uint64_t time;
};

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
  ImageEvents events(image);
  while (const Event* event = events.next()) {
    const auto phase = static_cast<field::PhaseKind>(event->address);
    const bool in_last = marks.size() == activities[anchor].count;
    if (in_last && event->type == Event::Type::kPhase && phase == field::PhaseKind::PHASE_SHUTDOWN)
      break;

    if (in_last && event->type == Event::Type::kShortage &&
        image.fatal_shortages.contains(event->index)) {
      end = {event->index + 1, event->time};
      break;
    }

    if (is_memory_allocation(*event)) {
      const std::optional<size_t> place = places.of(*event);
      if (place == anchor) {
        marks.push_back({event->index, event->time});
        previous = std::exchange(current, {});
      } else if ((place && activities[*place].count < 2) ||
                 (in_last && current.allocations >= previous.allocations)) {
        continue;
      }
      current = {current.allocations + 1, 0};
    } else if (event->type == Event::Type::kFree && event->index != 0 && !marks.empty()) {
      ++(in_last ? frees_after : frees_within);
      if (++current.trailing_frees > previous.trailing_frees && in_last) continue;
    } else {
      continue;
    }
    end = {event->index + 1, event->time};
  }
  if (frees_within == 0 && frees_after >= marks.size()) return {};
  // The trace of a process that goes on can stop in the middle of an iteration.
  const bool is_partial = current.allocations < previous.allocations ||
                          current.trailing_frees < previous.trailing_frees;
  const bool was_cut = image.detached || (!image.exited && is_partial);
  if (!was_cut || !image.fatal_shortages.empty()) marks.push_back(end);
  return marks;
}

}  // namespace

void infer_runs(ProcessImage& image) {
  constexpr size_t kMostLoops = 8;
  const std::vector<Activity> activities = activity_of_places(image);
  std::vector<Activity> remaining = activities;
  std::map<RecordIndex, std::vector<Mark>> loops;  // by where they begin
  // After the main loop, any other that is apart from it and does as much as a step of work does.
  for (size_t found = 0; found < kMostLoops; ++found) {
    const std::optional<size_t> anchor = choose_anchor(remaining, found == 0 ? 1 : 3);
    if (!anchor) break;
    const std::vector<Mark> marks = find_boundaries(image, activities, *anchor);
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
