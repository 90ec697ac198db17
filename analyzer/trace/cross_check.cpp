// The two sources are matched by counting events at each address, which holds however late or
// imprecise the sightings' times are. Times decide only which sightings of an address are the
// surplus.
#include "analyzer/trace/cross_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analyzer/trace/events.h"

namespace vramtrace {
namespace {

using Occurrence =
    std::tuple<uint64_t, uint32_t, bool>;  // address, space, and whether it is a free

template <class Hooked, class Sighted>
void read_both_sources(const ProcessImage& image, Hooked hooked, Sighted sighted) {
  ImageEvents(image).for_each([&](const Event& event) {
    if (event.type == Event::Type::kAllocation || event.type == Event::Type::kFree) {
      if (image.sightings_sifted) return;
      hooked(Occurrence(event.address, event.space, event.type == Event::Type::kFree), event.time);
    } else if (event.type == Event::Type::kAlias) {
      if (const auto alias = alias_in(event)) {
        hooked(Occurrence(alias->address, alias->space, false), event.time);
      }
    } else if (event.type == Event::Type::kSighting) {
      const auto seen = sighting_in(event);
      if (!seen || seen->by_teardown) return;
      const Occurrence occurrence(seen->address, seen->pool->space, seen->free);
      seen->by_hooks ? hooked(occurrence, seen->time) : sighted(occurrence, *seen);
    }
  });
}

struct Suspect {
  std::vector<uint64_t> hook_times;
  std::multimap<uint64_t, Sighting> sightings;

  // An allocation is recorded just after its sighting's time, and a free just before.
  void drop_those_the_hooks_saw(bool free) {
    for (const uint64_t time : hook_times) {
      if (sightings.empty()) return;
      auto match = free ? sightings.lower_bound(time) : sightings.upper_bound(time);
      if (match == sightings.end() || (!free && match != sightings.begin())) --match;
      sightings.erase(match);
    }
  }
};

}  // namespace

void cross_check(ProcessImage& image) {
  if (!image.has_sightings) return;

  std::vector<Sighting> unmatched;
  std::map<Occurrence, int64_t> surplus;
  const auto count = [&](const Occurrence& occurrence, int change) {
    const auto entry = surplus.try_emplace(occurrence).first;
    entry->second += change;
    if (entry->second == 0) surplus.erase(entry);
  };
  read_both_sources(
      image, [&](const Occurrence& occurrence, uint64_t) { count(occurrence, -1); },
      [&](const Occurrence& occurrence, const Sighting& seen) {
        seen.pool->is_static ? unmatched.push_back(seen) : count(occurrence, +1);
      });

  std::map<Occurrence, Suspect> suspects;
  for (const auto& [occurrence, more] : surplus) {
    if (more > 0) suspects[occurrence];
  }
  if (!suspects.empty()) {
    read_both_sources(
        image,
        [&](const Occurrence& occurrence, uint64_t time) {
          if (suspects.contains(occurrence)) suspects[occurrence].hook_times.push_back(time);
        },
        [&](const Occurrence& occurrence, const Sighting& seen) {
          if (!suspects.contains(occurrence) || seen.pool->is_static) return;
          suspects[occurrence].sightings.emplace(seen.time, seen);
        });
  }

  const size_t statics = unmatched.size();
  for (auto& [occurrence, suspect] : suspects) {
    suspect.drop_those_the_hooks_saw(std::get<bool>(occurrence));
    for (const auto& [time, seen] : suspect.sightings) unmatched.push_back(seen);
  }
  if (const auto missed = std::span(unmatched).subspan(statics); !missed.empty()) {
    const size_t frees = std::ranges::count_if(missed, &Sighting::free);
    if (!image.sightings_complete) {
      image.notices.gap("lost-events", fmt::format("Process {} goes round the hooks, and ended "
                                                   "before {} had delivered its last records.",
                                                   image.pid, missed.front().pool->source));
    }
    image.notices.note(
        fmt::format("The hooks missed {} allocations and {} frees that {} saw in "
                    "process {}. They count, but have no stacks.",
                    missed.size() - frees, frees, missed.front().pool->source, image.pid));
  }
  std::ranges::stable_sort(unmatched, {}, &Sighting::time);
  image.only_sighted = std::move(unmatched);
}

}  // namespace vramtrace
