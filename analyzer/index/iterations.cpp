// In a loop, most places allocate once an iteration. So the number of iterations is the count that
// most places share, and an iteration begins when the first of those places allocates.
#include "analyzer/index/iterations.h"

namespace vramtrace {
namespace {

constexpr uint64_t kFewestIterations = 3;

bool is_shutdown(const Event& event) {
  return event.type == Event::Type::kPhase &&
         static_cast<field::PhaseKind>(event.address) == field::PhaseKind::PHASE_SHUTDOWN;
}

// Only places that span most of the work vote, so that a loop which sets things up does not.
std::optional<size_t> choose_anchor(const std::vector<PlaceUse>& uses, size_t fewest_places) {
  uint64_t widest = 0;
  for (const PlaceUse& each : uses) {
    if (each.count >= kFewestIterations) widest = std::max(widest, each.last - each.first);
  }
  std::map<uint64_t, std::vector<size_t>> places_by_count;
  for (size_t place = 0; place < uses.size(); ++place) {
    const PlaceUse& each = uses[place];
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

// Nothing marks where the last iteration ends, so it is given the shape of the one before.
class LoopBoundaries {
 public:
  LoopBoundaries(const std::vector<PlaceUse>& uses, size_t anchor) : uses_(uses), anchor_(anchor) {}

  void see(const Event& event, std::optional<size_t> place) {
    if (is_over_) return;
    if (is_memory_allocation(event)) {
      if (place == anchor_) {
        marks_.push_back({event.index, event.time});
        in_last_ = marks_.size() == uses_[anchor_].count;
        previous_ = std::exchange(current_, {});
      } else if ((place && uses_[*place].count < 2) ||
                 (in_last_ && current_.allocations >= previous_.allocations)) {
        return;
      }
      current_ = {current_.allocations + 1, 0};
    } else if (event.type == Event::Type::kFree && event.index != 0 && !marks_.empty()) {
      ++(in_last_ ? frees_after_ : frees_within_);
      if (++current_.trailing_frees > previous_.trailing_frees && in_last_) return;
    } else {
      const bool ran_out = event.type == Event::Type::kAllocationFailure &&
                           event.image->file.fatal_failures.contains(RecordIndex{event.index});
      is_over_ = in_last_ && (ran_out || is_shutdown(event));
      if (!in_last_ || !ran_out) return;
    }
    end_ = {event.index + 1, event.time};
  }

  // Nothing for a loop that only fills a collection which the program later releases.
  std::vector<Mark> finish(const ProcessImage& image) {
    if (frees_within_ == 0 && frees_after_ >= marks_.size()) return {};
    // The trace of a process that goes on can stop in the middle of an iteration.
    const bool is_partial = current_.allocations < previous_.allocations ||
                            current_.trailing_frees < previous_.trailing_frees;
    const bool was_cut = image.detached || (!image.exited && is_partial);
    if (!was_cut || !image.file.fatal_failures.empty()) marks_.push_back(end_);
    return std::move(marks_);
  }

 private:
  struct Iteration {
    uint64_t allocations = 0;
    uint64_t trailing_frees = 0;  // since the last of those
  };

  const std::vector<PlaceUse>& uses_;
  size_t anchor_;
  std::vector<Mark> marks_;
  Mark end_{};
  Iteration previous_, current_;
  uint64_t frees_within_ = 0, frees_after_ = 0;
  bool in_last_ = false, is_over_ = false;
};

// A server's places allocate as its requests come, and share a count only by chance.
bool is_irregular(const std::vector<PlaceUse>& uses, const PlaceUse& anchor) {
  size_t busy = 0, in_step = 0;
  for (const PlaceUse& each : uses) {
    if (each.count * 2 < anchor.count) continue;
    ++busy;
    in_step += each.count % anchor.count == 0;
  }
  return in_step * 10 < busy;
}

// Such work's blocks live for any number of its "iterations", so it is judged over longer
// stretches. Nothing if it is short or frees nothing, as when it only sets things up.
std::vector<Mark> find_stretches(const Milestones& milestones, const PlaceUse& anchor) {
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

void IterationFinder::add_runs(const Amendments& recorded, Amendments& boundaries) {
  constexpr size_t kMostLoops = 8;
  std::map<RecordIndex, std::vector<Mark>> loops;  // by where they begin
  const auto keep = [&](const std::vector<Mark>& marks) {
    if (!marks.empty()) loops[marks.front().index] = marks;
    return !marks.empty();
  };
  std::vector<LoopBoundaries> regular;
  std::vector<PlaceUse> remaining = uses_;
  // After the main loop, any other that is apart from it and does as much as a step of work does.
  for (size_t found = 0; found < kMostLoops; ++found) {
    const std::optional<size_t> anchor = choose_anchor(remaining, found == 0 ? 1 : 3);
    if (!anchor) break;
    const PlaceUse& use = uses_[*anchor];
    if (is_irregular(remaining, use) && keep(find_stretches(milestones_, use))) {
      image_.notices.note(
          "The allocations follow no fixed pattern, so stretches of them stand for iterations.");
    } else {
      regular.emplace_back(uses_, *anchor);
    }
    for (PlaceUse& each : remaining) {
      if (each.first <= use.last && each.last >= use.first) each.count = 0;
    }
  }
  if (!regular.empty()) {
    Places places(image_);
    ImageEvents(image_, recorded).for_each([&](const Event& event) {
      const auto place = is_memory_allocation(event) ? places.of(event) : std::nullopt;
      for (LoopBoundaries& loop : regular) loop.see(event, place);
    });
  }
  for (LoopBoundaries& loop : regular) keep(loop.finish(image_));

  uint32_t id = 0;
  const auto add_boundary = [&](Event::Type type, Mark mark) {
    boundaries.by_place.emplace_back(mark.index,
                                     Event{.type = type, .image = &image_, .address = id});
  };
  for (size_t number = 0; const auto& [begin, marks] : loops) {
    const std::string name =
        "inferred iteration" + (++number > 1 ? " of loop " + std::to_string(number) : "");
    for (size_t next = 1; next < marks.size(); ++next) {
      const bool ran_out =
          next + 1 == marks.size() && image_.file.fatal_failures.contains(marks[next].index - 1);
      image_.runs.push_back({.id = ++id,
                             .name = name,
                             .begin_time = marks[next - 1].time,
                             .end_time = marks[next].time,
                             .inferred = true,
                             .ran_out_of_memory = ran_out});
      add_boundary(Event::Type::kRunBegin, marks[next - 1]);
      add_boundary(Event::Type::kRunEnd, marks[next]);
    }
  }
}

}  // namespace vramtrace
