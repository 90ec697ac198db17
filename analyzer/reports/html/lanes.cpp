#include "analyzer/reports/html/lanes.h"

#include "analyzer/ledger/block_watcher.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {

struct OriginUse {
  uint64_t bytes = 0;
  uint64_t peak = 0;
  uint64_t changes = 0;
};
using OriginUses = HashMap<const Origin*, OriginUse>;

namespace {

struct Candidate {
  Lane::Band band;
  OriginUse use;
  std::vector<const Origin*> origins;
};

const Frame* caller_of_site(const Origin& origin) {
  const Frame* site = innermost_user_frame(origin.stack);
  if (!site || origin.site->cause) return nullptr;
  const std::span callers(site + 1, &origin.stack.frames.back() + 1);
  const auto caller = std::ranges::find(callers, ownership_of(*site), ownership_of);
  return caller == callers.end() ? nullptr : &*caller;
}

std::vector<Candidate> candidates_of(const OriginUses& uses, bool by_caller) {
  std::map<std::tuple<size_t, std::string_view, uint32_t>, Candidate> groups;
  std::map<const Site*, size_t> groups_of_site;
  for (const auto& [origin, use] : uses) {
    const Frame* caller = by_caller ? caller_of_site(*origin) : nullptr;
    Candidate& group =
        groups[{origin->site->number, caller ? caller->file : "", caller ? caller->line : 0}];
    groups_of_site[origin->site] += group.origins.empty();
    if (group.origins.empty() || origin->path < group.band.origin->path)
      group.band = {origin, caller};
    group.use.peak += use.peak;
    group.use.changes += use.changes;
    group.origins.push_back(origin);
  }
  std::vector<Candidate> candidates;
  for (auto& [key, group] : groups) {
    if (groups_of_site[group.band.origin->site] == 1) group.band.caller = nullptr;
    candidates.push_back(std::move(group));
  }
  return candidates;
}

// A few bytes that need attention get a band before any amount that does not.
void choose_bands(Lane& lane, const OriginUses& uses, const std::set<const Site*>& wanted) {
  std::vector<Candidate> candidates = candidates_of(uses, true);
  if (candidates.size() > Lane::kMostBands) candidates = candidates_of(uses, false);
  std::ranges::stable_sort(candidates, std::greater(), [&](const Candidate& each) {
    return std::pair(wanted.contains(each.band.origin->site), each.use.peak);
  });
  lane.has_other_sites = candidates.size() > Lane::kMostBands;
  candidates.resize(std::min(candidates.size(), Lane::kMostBands));
  // What stays goes at the bottom, where the rest does not shake it.
  std::ranges::stable_sort(candidates, {}, [](auto& each) { return each.use.changes; });
  for (const Candidate& each : candidates) {
    for (const Origin* origin : each.origins) lane.places[origin] = lane.bands.size();
    lane.bands.push_back(each.band);
  }
}

}  // namespace

class Lanes::Survey : public BlockWatcher {
 public:
  struct LaneUse {
    uint64_t bytes = 0;
    OriginUses origins;
  };

  Survey(const Report& report, Lanes& lanes) : report_(report), lanes_(lanes) {}

  void made(const Block& block, Birth) override {
    const Key key = key_of(block);
    if (lanes_.places_.try_emplace(key, uses.size()).second) {
      lanes_.lanes_.push_back({.image = key.first, .device = key.second, .first_time = now});
      uses.emplace_back();
    }
    change(block, block.bytes);
  }

  void released(const Block& block, Fate fate) override {
    if (fate != Fate::kLeftAtExit) change(block, -block.bytes);
  }

  std::vector<LaneUse> uses;

 private:
  void change(const Block& block, uint64_t bytes) {
    const size_t place = lanes_.place_of(block);
    Lane& lane = lanes_.lanes_[place];
    ++lane.events;
    lane.last_time = now;
    if ((uses[place].bytes += bytes) > lane.peak_bytes) {
      lane.peak_bytes = uses[place].bytes;
      lane.peak_serial = block.serial;
    }
    OriginUse& use = uses[place].origins[&report_.sites.origin_of(block)];
    ++use.changes;
    use.bytes += bytes;
    use.peak = std::max(use.peak, use.bytes);
  }

  const Report& report_;
  Lanes& lanes_;
};

Lanes::Lanes(const Report& report) {
  Survey survey(report, *this);
  survey.watch(report.trace);
  std::set<const Site*> wanted;
  for (const Finding& finding : report.findings) {
    if (finding.needs_attention() && wanted.size() < Lane::kMostBands / 2)
      wanted.insert(finding.origin->innermost().site);
  }
  for (size_t place = 0; Lane & lane : lanes_)
    choose_bands(lane, survey.uses[place++].origins, wanted);
}

}  // namespace vramtrace
