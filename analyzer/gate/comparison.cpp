#include "analyzer/gate/comparison.h"

#include <algorithm>

namespace vramtrace {
namespace {

using Use = Comparison::Use;

const std::string& test_name(const Run& run) {
  if (run.recorded->inferred) return run.recorded->spec;
  return run.series && run.series->kind == Series::Kind::kRepetitions ? run.series->name
                                                                      : run.name();
}

std::map<std::string, Use> uses_in(const Report& report) {
  std::map<std::string, Use> uses;
  for (const Run& run : report.runs.runs()) {
    const uint64_t before = run.live_bytes_at_begin;
    Use& use = uses.try_emplace(test_name(run), Use{0, 0, before}).first->second;
    use.peak_bytes = std::max(use.peak_bytes, run.peak_bytes - before);
    use.left_bytes =
        std::max(use.left_bytes, run.live_bytes_at_end - std::min(before, run.live_bytes_at_end));
  }
  return uses;
}

std::vector<Comparison::TestChange> compare_tests(const Report& a, const Report& b) {
  std::map<std::string, Comparison::TestChange> by_name;
  for (const auto& [name, use] : uses_in(a)) by_name[name].a = use;
  for (const auto& [name, use] : uses_in(b)) by_name[name].b = use;
  std::vector<Comparison::TestChange> changes;
  for (const auto& [name, both] : by_name) {
    if (!both.a.value_or(Use()).is_like(both.b.value_or(Use())))
      changes.push_back({name, both.a, both.b});
  }
  std::ranges::stable_sort(changes, std::greater(), [](const Comparison::TestChange& change) {
    const Use before = change.a.value_or(Use()), after = change.b.value_or(Use());
    return std::pair(static_cast<int64_t>(after.left_bytes - before.left_bytes),
                     static_cast<int64_t>(after.peak_bytes - before.peak_bytes));
  });
  return changes;
}

std::vector<Comparison::SiteChange> compare_sites(const Report& a, const Report& b,
                                                  std::vector<Census::Entry> Analysis::* census) {
  const auto identities_in = [&](const Report& report) {
    std::vector<Identity> identities;
    identities.reserve((report.*census).size());
    for (const auto& each : report.*census)
      identities.push_back({each.origin->site->stable_name, each.rank, each.amount});
    return identities;
  };
  std::vector<Comparison::SiteChange> changes;
  std::vector<bool> paired((a.*census).size());
  for (size_t index = 0;
       const std::optional<size_t> place : counterparts(identities_in(a), identities_in(b))) {
    const Census::Entry& entry = (b.*census)[index++];
    changes.push_back(
        {&b, entry.origin, place ? (a.*census)[*place].amount.bytes : 0, entry.amount.bytes});
    if (place) paired[*place] = true;
  }
  for (size_t place = 0; place < paired.size(); ++place) {
    if (!paired[place])
      changes.push_back({&a, (a.*census)[place].origin, (a.*census)[place].amount.bytes, 0});
  }
  std::erase_if(changes, [](const auto& change) { return change.a_bytes == change.b_bytes; });
  std::ranges::stable_sort(changes, std::greater(), [](const auto& change) {
    return static_cast<int64_t>(change.b_bytes - change.a_bytes);
  });
  return changes;
}

bool came_first(const Report& report, const std::string& earlier, const std::string& later) {
  const auto& runs = report.runs.runs();
  const auto second = std::ranges::find(runs, later, &Run::name);
  return second != runs.end() && std::any_of(runs.begin(), second, [&](const Run& run) {
           return run.image == second->image && run.name() == earlier;
         });
}

void find_suspects(const Report& report, const Report& other, bool in_b,
                   std::vector<Comparison::Suspect>& into) {
  for (const OutOfMemory& failure : report.out_of_memory) {
    for (const auto& [run, amount] : failure.leftovers) {
      if (run == failure.victim() || std::ranges::count(failure.reproduced_by, run) == 0) continue;
      into.push_back({&failure, in_b, run, amount.bytes,
                      came_first(other, run->name(), failure.victim()->name())});
    }
  }
}

}  // namespace

Comparison::Comparison(const Report& a, const Report& b)
    : a(a),
      b(b),
      sites(compare_sites(a, b, &Analysis::census)),
      peak_sites(compare_sites(a, b, &Analysis::census_at_peak)),
      tests(compare_tests(a, b)),
      same_order(std::ranges::equal(a.runs.runs(), b.runs.runs(), [](const Run& x, const Run& y) {
        return x.recorded->inferred ? y.recorded->inferred : x.name() == y.name();
      })) {
  find_suspects(b, a, true, suspects);
  find_suspects(a, b, false, suspects);
}

}  // namespace vramtrace
