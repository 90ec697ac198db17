#include "analyzer/index/iterations.h"

#include <fmt/core.h>

#include "analyzer/index/loops.h"
#include "analyzer/trace/limits.h"

namespace vramtrace {
namespace {

// The moment just before a record.
struct Mark {
  RecordIndex index;
  uint64_t time;
};

// Nothing marks where the last pass ends and the clean-up begins. So it may release what the passes
// before it did: as many older blocks as was usual, and its own but for those that always stayed.
class LastPass {
 public:
  static constexpr size_t kModels = 9;

  void begin_pass() {
    if (std::exchange(has_begun_, true)) {
      older_freed_before_.push_back(older_freed_);
      std::ranges::sort(older_freed_before_);
      fewest_left_ = std::min(fewest_left_, own_.size());
    }
    own_.clear();
    older_freed_ = by_other_threads_ = 0;
  }

  void see(const Event& event) {
    if (!has_begun_) return;
    if (event.type == Event::Type::kAllocation) {
      own_.emplace(event.space, event.address);
      thread_ = event.thread;
      // Another thread may lag, so what it freed in mid-pass says nothing of what is still due.
      older_freed_ -= std::exchange(by_other_threads_, 0);
    } else if (event.type == Event::Type::kFree && !own_.erase({event.space, event.address})) {
      ++older_freed_;
      by_other_threads_ += event.thread != thread_;
    }
  }

  [[nodiscard]] bool may_release(const Event& free) const {
    if (own_.contains({free.space, free.address})) return own_.size() > fewest_left_;
    return older_freed_ < older_freed_before_[older_freed_before_.size() / 2];
  }

 private:
  bool has_begun_ = false;
  HashSet<std::pair<uint32_t, uint64_t>> own_;
  size_t older_freed_ = 0;
  uint32_t thread_ = 0;          // of the latest allocation
  size_t by_other_threads_ = 0;  // of the older blocks that were freed since then
  std::vector<size_t> older_freed_before_;
  size_t fewest_left_ = SIZE_MAX;
};

// A pass may begin by freeing what the last one made, on a line above its first allocation.
class OpeningFrees {
 public:
  OpeningFrees(const Loop& loop, const CallTree& tree) : tree_(tree) {
    const std::vector<uint32_t>& first = tree.places[tree.allocations[loop.cuts[1]].place].path;
    for (const CallTree::Place* place : places_in(loop, tree)) {
      if (!place->has_turnover() || !tree.precedes(place->release_path, first)) continue;
      is_freed_early_.resize(tree.places.size());
      is_freed_early_[place - tree.places.data()] = true;
    }
  }

  [[nodiscard]] bool can_occur() const { return !is_freed_early_.empty(); }

  void see(const Event& event, bool is_allocation, Position position) {
    if (is_allocation) {
      if (is_freed_early_[tree_.allocations[position].place])
        live_.insert(event.address ^ event.space);
      first.reset();
    } else if (event.type == Event::Type::kFree && live_.erase(event.address ^ event.space) &&
               !first) {
      first = {event.index, event.time};
    }
  }

  void forget() {
    if (!live_.empty()) live_.clear();
    first.reset();
  }

  std::optional<Mark> first;  // since the last allocation

 private:
  const CallTree& tree_;
  std::vector<bool> is_freed_early_;  // of each place
  HashSet<uint64_t> live_;
};

// The moments at which a loop's passes begin. Of a very long loop, only every so many.
class Stops {
 public:
  struct Stop {
    Mark mark;
    uint32_t passes;        // before it
    uint64_t longest_time;  // of those since the last stop
  };

  explicit Stops(std::span<const Position> cuts)
      : cuts_(cuts),
        each_(cuts.size() > limits::kRepetitions ? cuts.size() / kOfLongLoop + 1 : 1) {}

  bool is_due(Position position) const {
    return passes < cuts_.size() && cuts_[passes] == position;
  }

  [[nodiscard]] Position next() const { return passes < cuts_.size() ? cuts_[passes] : UINT32_MAX; }
  [[nodiscard]] bool is_near_stop(size_t ahead = 0) const {
    return until_next_ <= LastPass::kModels + ahead;
  }

  void add(Mark mark) {
    if (passes > 0) longest_time_ = std::max(longest_time_, mark.time - last_time_);
    last_time_ = mark.time;
    if (--until_next_ == 0 || passes == cuts_.size()) {
      all.push_back({mark, passes, std::exchange(longest_time_, 0)});
      until_next_ = each_;
    }
    ++passes;
  }

  std::vector<Stop> all;
  uint32_t passes = 0;

 private:
  static constexpr size_t kOfLongLoop = 256;

  std::span<const Position> cuts_;
  size_t each_, until_next_ = 1;
  uint64_t last_time_ = 0, longest_time_ = 0;
};

// Follows the events through one loop.
class LoopWalk {
 public:
  LoopWalk(const Loop& loop, const CallTree& tree)
      : loop(loop),
        outer(loop.cuts),
        inner(loop.nested.empty() ? std::span<const Position>() : loop.nested[0].cuts),
        opening_(loop, tree) {}

  // `position` is that of the next allocation, which may be this event. False once the loop is
  // over.
  bool see(const Event& event, bool is_allocation, Position position) {
    const bool begins_pass = is_allocation && outer.is_due(position);
    if (is_allocation) allocated(position, opening_.first.value_or(Mark{event.index, event.time}));
    if (opening_.can_occur())
      is_near_end() || outer.is_near_stop() ? opening_.see(event, is_allocation, position)
                                            : opening_.forget();
    if (outer.passes == 0 || !is_near_end()) return true;
    if (begins_pass) last_.begin_pass();
    return see_near_end(event, is_allocation, position > loop.span.last);
  }

  // Unless it needs all events, it is enough to tell it this.
  void allocated(Position position, Mark mark) {
    if (outer.is_due(position)) outer.add(mark);
    if (inner.is_due(position)) inner.add(mark);
  }
  [[nodiscard]] bool needs_all() const {
    return (opening_.can_occur() && outer.is_near_stop(1)) || is_near_end(1);
  }
  // No event matters before the allocation at this position.
  [[nodiscard]] Position next_needed() const {
    return needs_all() ? 0 : std::min(outer.next(), inner.next());
  }

  // The trace of a process that goes on can stop in the middle of a pass.
  void finish(const ProcessImage& image) {
    const std::vector<Position>& cuts = loop.cuts;
    const bool is_partial = loop.span.last + 1 - cuts.back() < cuts.back() - cuts[cuts.size() - 2];
    if (!ran_out && (image.detached || (!image.exited && is_partial))) return;
    outer.add(end_);
    inner.add(end_);
  }

  const Loop& loop;
  Stops outer, inner;
  bool ran_out = false;

 private:
  [[nodiscard]] bool is_near_end(size_t ahead = 0) const {
    return outer.passes + ahead + LastPass::kModels >= loop.cuts.size();
  }

  bool see_near_end(const Event& event, bool is_allocation, bool is_past) {
    if (is_past && (is_allocation || is_shutdown(event) || event.type == Event::Type::kRunEnd))
      return false;
    const bool is_free = event.type == Event::Type::kFree && event.index != 0;
    is_cleaning_up_ |= is_past && is_free && (opening_.first || !last_.may_release(event));
    ran_out = event.type == Event::Type::kAllocationFailure && outer.passes == loop.cuts.size() &&
              event.image->file.fatal_failures.contains(event.index);
    if (is_allocation || is_free) last_.see(event);
    if (is_allocation || (is_free && !is_cleaning_up_) || ran_out)
      end_ = {event.index + 1, event.time};
    return !ran_out;
  }

  OpeningFrees opening_;
  LastPass last_;
  Mark end_{};
  bool is_cleaning_up_ = false;
};

class RunWriter {
 public:
  RunWriter(ProcessImage& image, const CallTree& tree, Amendments& boundaries)
      : image_(image), tree_(tree), boundaries_(boundaries) {
    for (const RecordedRun& run : image.runs) {
      if (run.automatic || run.from_stacks) last_id_ = std::max(last_id_, run.last_id);
    }
  }

  // A loop's spec is the same from one build to the next, as its name is not.
  void write(const LoopWalk& walk, const std::string& spec) {
    const RecordedRun outer{.name = name_of(walk.loop, tree_),
                            .spec = spec,
                            .may_be_setup = walk.loop.may_be_setup,
                            .trains = walk.loop.trains};
    RecordedRun inner{.name = walk.loop.nested.empty() ? "" : name_of(walk.loop.nested[0], tree_),
                      .spec = spec + ", nested",
                      .may_be_setup = walk.loop.may_be_setup,
                      .trains = walk.loop.trains};
    const auto &stops = walk.outer.all, &inner_stops = walk.inner.all;
    for (size_t next = 1, inner_next = 1; next < stops.size(); ++next) {
      const Mark end = stops[next].mark;
      const bool ran_out = walk.ran_out && next + 1 == stops.size();
      inner.parent = begin(outer, stops[next - 1], stops[next], end, ran_out);
      for (; inner_next < inner_stops.size() && inner_stops[inner_next - 1].mark.index < end.index;
           ++inner_next) {
        const Stops::Stop &from = inner_stops[inner_next - 1], &to = inner_stops[inner_next];
        if (from.mark.index < stops[next - 1].mark.index) continue;
        const Mark inner_end = to.mark.index < end.index ? to.mark : end;
        add_boundary(Event::Type::kRunEnd, inner_end,
                     begin(inner, from, to, inner_end, ran_out && inner_end.index == end.index));
      }
      add_boundary(Event::Type::kRunEnd, end, inner.parent);
    }
  }

 private:
  uint32_t begin(const RecordedRun& model, const Stops::Stop& from, const Stops::Stop& to, Mark end,
                 bool ran_out) {
    const uint32_t id = ++last_id_;
    RecordedRun& run = image_.runs.emplace_back(model);
    run.id = run.last_id = id;
    run.begin_time = from.mark.time;
    run.end_time = end.time;
    run.inferred = true;
    run.ran_out_of_memory = ran_out;
    run.repetitions = to.passes - from.passes;
    run.longest_time = to.longest_time;
    add_boundary(Event::Type::kRunBegin, from.mark, id);
    return id;
  }

  void add_boundary(Event::Type type, Mark mark, uint32_t id) {
    boundaries_.by_place.emplace_back(mark.index,
                                      Event{.type = type, .image = &image_, .address = id});
  }

  ProcessImage& image_;
  const CallTree& tree_;
  Amendments& boundaries_;
  uint32_t last_id_ = 0;
};

// Cells with the same text recur like the passes of a loop, and so do benchmarks that take turns.
bool is_of_other_runs(const LoopWalk& walk, const ProcessImage& image) {
  const auto& stops = walk.outer.all;
  if (stops.empty()) return false;
  const auto begun_within = [&](auto is_of_kind) {
    return std::ranges::count_if(image.runs, [&](const RecordedRun& run) {
      return std::invoke(is_of_kind, run) && run.begin_time > stops.front().mark.time &&
             run.begin_time < stops.back().mark.time;
    });
  };
  return begun_within(&RecordedRun::from_stacks) > 0 ||
         (stops.size() > Loop::kFewestPasses && walk.loop.nested.empty() &&
          begun_within(&RecordedRun::is_cell) + 2 >= std::ssize(stops));
}

}  // namespace

void infer_runs(ProcessImage& image, const CallTree& tree, const Amendments& recorded,
                Amendments& boundaries) {
  const std::vector<Loop> loops = find_loops(tree);
  if (loops.empty()) return;
  std::vector<LoopWalk> walks;
  walks.reserve(loops.size());
  for (const Loop& loop : loops) walks.emplace_back(loop, tree);
  auto walk = walks.begin();
  Position position = 0;
  ImageEvents events(image, recorded);
  std::optional<uint32_t> counted_pool;
  const auto see = [&](const Event& event) {
    const bool is_allocation = CallTree::counts(event);
    while (walk != walks.end() && !walk->see(event, is_allocation, position)) ++walk;
    position += is_allocation;
    if (is_allocation) counted_pool = event.pool->id;
  };
  auto bookmark = tree.bookmarks.begin();
  events.for_each(see, [&](const PlainEvents& plain) {
    for (const PlainEvent& each : plain) {
      if (walk == walks.end()) break;
      const bool is_counted = each.pool_or_space == counted_pool && !plain.is_in_automatic_run;
      if (walk->needs_all() || (!each.is_free && !is_counted)) [[unlikely]] {
        see(plain.event_of(each));
      } else if (!each.is_free) {
        walk->allocated(position++, {plain.index_of(each), plain.time_of(each)});
      }
    }
    const Position needed = walk == walks.end() ? UINT32_MAX : walk->next_needed();
    const auto first = bookmark;
    while (bookmark != tree.bookmarks.end() && bookmark->first <= needed) ++bookmark;
    if (bookmark == first || bookmark[-1].second.cursor.index <= plain.index_of(plain.back()))
      return;
    position = bookmark[-1].first;
    events.skip_to(bookmark[-1].second);
  });

  RunWriter writer(image, tree, boundaries);
  for (size_t number = 0; LoopWalk & each : walks) {
    each.finish(image);
    if (!is_of_other_runs(each, image))
      writer.write(each, fmt::format("inferred loop {}", ++number));
  }
}

}  // namespace vramtrace
