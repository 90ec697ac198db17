// Each event of the hooks takes one record at its address, which holds however late or imprecise
// the records' times are. Times decide only which records are left over.
#include "analyzer/index/activity.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "analyzer/index/mappings.h"

namespace vramtrace {
namespace {

using Occurrence = std::tuple<uint64_t, uint32_t, bool>;  // address, space, and whether it frees
using Unmatched = std::map<Occurrence, std::multimap<uint64_t, const ActivityRecord*>>;  // by time

// An allocation is recorded just after its activity's time, and a free just before.
void drop_match(Unmatched& unmatched, const Occurrence& hooked, uint64_t time) {
  const auto found = unmatched.find(hooked);
  if (found == unmatched.end() || found->second.empty()) return;
  auto& records = found->second;
  const bool is_free = std::get<bool>(hooked);
  auto match = is_free ? records.lower_bound(time) : records.upper_bound(time);
  if (match == records.end() || (!is_free && match != records.begin())) --match;
  records.erase(match);
}

void drop_matches(const ProcessImage& image, Unmatched& unmatched) {
  using Type = Event::Type;
  const Amendments recorded{.left_out = image.file.retracted};
  ImageEvents(image, recorded).for_each([&](const Event& event) {
    if (event.type == Type::kAllocation || event.type == Type::kFree) {
      if (image.file.activity_is_deduplicated) return;
      drop_match(unmatched, {event.address, event.space, event.type == Type::kFree}, event.time);
    } else if (proto::Alias alias; event.type == Type::kAlias && event.parse(alias)) {
      drop_match(unmatched, {alias.address(), alias.space(), false}, event.time);
    } else if (const auto own = event.type == Type::kActivity ? activity_in(event) : std::nullopt) {
      if (own->by_hooks)
        drop_match(unmatched, {own->address, own->pool->space, own->free}, own->time);
    }
  });
}

void note_missed(ProcessImage& image, std::span<const Event> missed) {
  const std::string& source = missed.front().pool->source;
  if (!image.file.activity_is_complete) {
    image.notices.gap("lost-events", fmt::format("Process {} goes round the hooks, and ended "
                                                 "before {} had delivered its last records.",
                                                 image.pid, source));
  }
  const size_t frees = std::ranges::count(missed, Event::Type::kFree, &Event::type);
  image.notices.note(
      fmt::format("The hooks missed {} allocations and {} frees that {} saw in "
                  "process {}. They count, but have no stacks.",
                  missed.size() - frees, frees, source, image.pid));
}

}  // namespace

std::vector<Event> match_activity(ProcessImage& image) {
  std::vector<Event> events;
  const auto add = [&](const ActivityRecord& record) {
    events.push_back({.type = record.free ? Event::Type::kFree : Event::Type::kAllocation,
                      .image = &image,
                      .time = record.time,
                      .address = record.address,
                      .bytes = record.free ? 0 : record.bytes,
                      .pool = record.pool,
                      .space = record.pool->space,
                      .if_known = true});
  };
  Unmatched unmatched;
  std::vector<const ActivityRecord*> left_over;
  for (const ActivityRecord& record : image.file.activity) {
    if (record.pool->is_static) {
      add(record);
    } else if (record.by_context) {
      left_over.push_back(&record);
    } else {
      unmatched[{record.address, record.pool->space, record.free}].emplace(record.time, &record);
    }
  }
  const size_t statics = events.size();
  if (!unmatched.empty()) drop_matches(image, unmatched);
  for (const auto& [occurrence, records] : unmatched) {
    for (const auto& [time, record] : records) left_over.push_back(record);
  }
  if (!left_over.empty()) {
    for (const ActivityRecord* record : without_further_mappings(image, left_over)) add(*record);
  }
  if (events.size() > statics) note_missed(image, std::span(events).subspan(statics));
  std::ranges::stable_sort(events, {}, &Event::time);
  return events;
}

}  // namespace vramtrace
