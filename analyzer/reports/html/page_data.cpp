#include "analyzer/reports/html/page_data.h"

#include <nlohmann/json.hpp>

#include "analyzer/index/ranks.h"
#include "analyzer/ledger/block_watcher.h"
#include "analyzer/reports/holder_text.h"
#include "analyzer/reports/html/pictures.h"
#include "analyzer/reports/html/source_lines.h"

namespace vramtrace {
namespace {

using Json = nlohmann::json;
using Numbers = std::vector<int64_t>;

constexpr size_t kMostFindings = 100, kMostStacks = 1500, kMostFolded = 48;

// Whoever reads the page sees control characters as the text report shows them.
std::string shown(std::string_view text, size_t longest = 400) {
  return printable(text.substr(0, longest)) + (text.size() > longest ? "…" : "");
}

// Each number as its difference from the one before, which is far shorter.
template <class Items, class Get>
Numbers steps(const Items& items, Get get) {
  Numbers numbers;
  uint64_t last = 0;
  for (const auto& item : items) {
    const auto number = static_cast<uint64_t>(std::invoke(get, item));
    numbers.push_back(static_cast<int64_t>(number - std::exchange(last, number)));
  }
  return numbers;
}

// Gives each distinct value a place in a list.
template <class Value>
class Table {
 public:
  size_t place_of(const Value& value) {
    const auto [entry, is_new] = places_.try_emplace(value, values_.size());
    if (is_new) values_.push_back(value);
    return entry->second;
  }
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }

 private:
  std::map<Value, size_t> places_;
  std::vector<Value> values_;
};

class PageData : TextPage {
 public:
  explicit PageData(const Report& report)
      : TextPage(report), starts_(start_times(report.trace)), findings_(report.problems.all) {
    for (const Finding& each : report.findings) {
      if (each.excuse) findings_.push_back(&each);
      if (each.fails) failing_sites_.insert(each.origin->innermost().site);
    }
  }

  Json build() {
    std::vector<Picture> pictures = pictures_of(report_);
    choose_stacks(pictures);
    Json data = {{"findingCount", findings_.size()},
                 {"firstLane", first_lane(pictures)},
                 {"between", between_json()},
                 {"runs", runs_json()},
                 {"notices", notices_json()}};
    for (const char* list : {"processes", "lanes", "findings", "failures"})
      data[list] = Json::array();
    for (const auto& image : report_.trace.images) data["processes"].push_back(json_of(*image));
    for (Picture& picture : pictures) data["lanes"].push_back(json_of(picture));
    for (const Finding* finding : first_of(findings_, kMostFindings)) {
      data["findings"].push_back(json_of(*finding));
    }
    for (const OutOfMemory& failure : report_.out_of_memory) {
      data["failures"].push_back(json_of(failure));
    }
    data["stacks"] = stacks_.values();
    data["frames"] = frames_.values();
    data["texts"] = texts_.values();
    return data;
  }

 private:
  using FrameRow = std::array<size_t, 4>;  // function, place, is Python, is the user's own

  [[nodiscard]] uint64_t elapsed(const ProcessImage& image, uint64_t time) const {
    return time - starts_[image.clock];
  }

  size_t text(std::string_view text) { return texts_.place_of(shown(text)); }

  static bool is_own(const Frame& frame, const Origin& origin) {
    return !is_launcher(frame) && ownership_of(frame) <= ownership_of(origin.user_frame);
  }

  size_t frame_of(const Frame& frame, const Origin& origin) {
    return frames_.place_of(
        {text(frame.function), text(place(frame)), frame.python, is_own(frame, origin)});
  }

  // Outermost first. A row of library frames becomes the one that the user's code called.
  std::vector<size_t> folded(const Origin& origin) {
    std::vector<size_t> frames;
    const std::vector<Frame>& all = origin.stack.frames;
    for (size_t depth = 0; depth < all.size() && frames.size() < kMostFolded; ++depth) {
      const bool is_called = depth + 1 < all.size() && is_own(all[depth + 1], origin);
      if (is_own(all[depth], origin) || is_called) frames.push_back(frame_of(all[depth], origin));
    }
    std::ranges::reverse(frames);
    return frames;
  }

  // Those with the most bytes, after any of a finding. The others share the empty stack.
  void choose_stacks(const std::vector<Picture>& pictures) {
    HashMap<const Origin*, uint64_t> bytes;
    for (const Picture& picture : pictures) {
      for (const auto& [key, amount] : picture.cohorts.amounts())
        bytes[std::get<0>(key)] += amount.bytes;
    }
    for (const Finding* each : first_of(findings_, kMostFindings))
      bytes[&each->origin->innermost()] = -1;
    std::vector<std::pair<const Origin*, uint64_t>> origins(bytes.begin(), bytes.end());
    std::ranges::sort(origins, std::greater(), [](const auto& each) {
      return std::tuple(each.second, each.first->site->number, each.first->path);
    });
    stacks_.place_of({});
    for (const auto& [origin, size] : origins) {
      if (stacks_.values().size() <= kMostStacks)
        stack_of_[origin] = stacks_.place_of(folded(*origin));
    }
  }

  // Where memory ran out, or else where the gravest finding is.
  [[nodiscard]] size_t first_lane(const std::vector<Picture>& pictures) const {
    auto found = std::ranges::find_if(pictures, [](auto& each) { return !each.refusals.empty(); });
    if (found == pictures.end() && !report_.findings.empty() &&
        report_.findings[0].needs_attention() && !report_.findings[0].blocks().empty()) {
      const Block& block = report_.findings[0].blocks().front().block;
      found = std::ranges::find_if(pictures, [&](auto& each) { return each.lane.holds(block); });
    }
    return found == pictures.end() ? 0 : found - pictures.begin();
  }

  Json json_of(const ProcessImage& image) {
    return {{"label", shown(label_of(image))},
            {"command", shown(fmt::format("{}", fmt::join(image.arguments, " ")), 120)},
            {"isRank", image.rank.has_value()},
            {"parent", image.parent ? Json(image.parent->number) : Json()},
            {"start", elapsed(image, image.start_time)},
            {"end", elapsed(image, image.last_time)}};
  }

  [[nodiscard]] Json between_json() const {
    Json ends = Json::array();
    if (!report_.diff) return ends;
    for (const Boundary each : {report_.diff->from, report_.diff->to}) {
      ends.push_back({{"kind", each.at_begin ? "begin" : "end"}, {"id", each.run}});
    }
    return ends;
  }

  Json runs_json() {
    const std::vector<Run>& runs = report_.runs.runs();
    return {{"name", steps(runs, [&](const Run& run) { return text(run.name()); })},
            {"process", steps(runs, [](const Run& run) { return run.image->number; })},
            {"begin",
             steps(runs, [&](auto& run) { return elapsed(*run.image, run.recorded->begin_time); })},
            {"isFinished", steps(runs, &Run::finished)},
            {"hasFailed", steps(runs, &Run::has_failed)},
            {"duration", steps(runs, &Run::duration)},
            {"peak", steps(runs, &Run::peak_bytes)},
            {"before", steps(runs, &Run::live_bytes_at_begin)},
            {"left", steps(runs, &Run::live_bytes_at_end)}};
  }

  Json cohorts_json(const Cohorts& cohorts) {
    using Key = std::tuple<size_t, uint32_t, uint32_t>;
    std::map<Key, Amount> rows;
    for (const auto& [key, amount] : cohorts.amounts()) {
      const auto [origin, first, end] = key;
      rows[{stack_of_[origin], first, end == Cohorts::kNever ? 0 : end - first}] += amount;
    }
    return {{"stack", steps(rows, [](auto& row) { return std::get<0>(row.first); })},
            {"first", steps(rows, [](auto& row) { return std::get<1>(row.first); })},
            {"moments", steps(rows, [](auto& row) { return std::get<2>(row.first); })},
            {"bytes", steps(rows, [](auto& row) { return row.second.bytes; })},
            {"blocks", steps(rows, [](auto& row) { return row.second.blocks; })}};
  }

  [[nodiscard]] std::string band_text(const Lane::Band& band) const {
    const Frame& frame = band.origin->user_frame;
    const KnownCause* cause = band.origin->site->cause;
    const std::string_view what = cause ? cause->cause : frame.function;
    return fmt::format(
        "{}  {}{}", base_name(place(frame)), cause ? what.substr(0, what.find(',')) : what,
        band.caller ? fmt::format(", from {}:{}", band.caller->function, band.caller->line) : "");
  }

  Json json_of(Picture& picture) {
    const Lane& lane = picture.lane;
    const std::vector<Timeline::Point>& points = picture.timeline.finish();
    const std::vector<Moment>& moments = picture.cohorts.moments();
    const auto time_of = [&](const auto& each) { return elapsed(*lane.image, each.time); };
    const auto exact_time_of = [&](const Moment& each) {  // a boundary's is among the runs
      return each.kind == Moment::Kind::kRunBegin || each.kind == Moment::Kind::kRunEnd
                 ? 0
                 : time_of(each);
    };
    Json bands = Json::array();
    for (size_t band = 0; band < lane.bands.size() + lane.has_other_sites; ++band) {
      const bool is_rest = band == lane.bands.size();
      bands.push_back(
          {{"label", text(is_rest ? "all other sites" : band_text(lane.bands[band]))},
           {"site", text(is_rest ? "" : site_text(*lane.bands[band].origin))},
           {"fails", !is_rest && failing_sites_.contains(lane.bands[band].origin->site)},
           {"bytes", steps(points, [&](auto& point) { return point.bands[band]; })}});
    }
    const auto device = lane.image->definitions.devices.find(lane.device);
    Json failures = Json::array();
    for (const Picture::Refusal& each : picture.refusals) {
      failures.push_back(
          {{"time", time_of(each)}, {"inUse", each.in_use}, {"requested", each.requested}});
    }
    return {
        {"process", lane.image->number},
        {"failures", failures},
        {"device",
         lane.device == Lane::kHost ? "pinned host memory" : fmt::format("GPU {}", lane.device)},
        {"peak", lane.peak_bytes},
        {"size", device == lane.image->definitions.devices.end() ? 0 : device->second.total_bytes},
        {"points",
         {{"time", steps(points, time_of)}, {"event", steps(points, &Timeline::Point::event)}}},
        {"bands", bands},
        {"stride", picture.cohorts.stride()},
        {"moments",
         {{"kind", steps(moments, &Moment::kind)},
          {"run", steps(moments, &Moment::run)},
          {"time", steps(moments, exact_time_of)}}},
        {"cohorts", cohorts_json(picture.cohorts)}};
  }

  Json stack_json(const Origin& origin, const ProcessImage& image) {
    std::vector<size_t> frames;
    Json sources = Json::array();
    for (const Frame& frame : origin.stack.frames) {
      frames.push_back(frame_of(frame, origin));
      if (!is_own(frame, origin) || sources.size() == 3) continue;
      if (std::optional<SourceLines> source = source_around(frame, image)) {
        for (std::string& line : source->lines) line = shown(line);
        sources.push_back({{"depth", frames.size() - 1},
                           {"line", frame.line},
                           {"first", source->first},
                           {"lines", source->lines},
                           {"mayHaveChanged", source->may_have_changed}});
      }
    }
    return {{"frames", frames}, {"sources", sources}, {"isCut", origin.stack.truncated}};
  }

  Json facts_of(const Finding& finding) {
    Json facts = Json::array();
    const auto fact = [&](std::string_view label, const std::string& value, bool is_code) {
      if (!value.empty()) facts.push_back({label, shown(value, 1000), is_code});
    };
    for (const auto& [label, value] : finding.retainers ? retainer_facts(*this, finding)
                                                        : holder_facts(finding.holdings, detail_))
      fact(label, value, true);
    fact("history", finding_story(finding), false);
    if (!finding.retainers || !finding.origin->user_frame.python) {
      for (const Origin* place : finding.freed_at) fact("others freed", site_text(*place), true);
    }
    fact("found on", report_.peers.spread_of(finding), false);
    if (const auto fit = runs_that_still_fit(finding, report_.accounts))
      fact("room for", "about " + count_text(*fit, "more run"), false);
    if (finding.caused_out_of_memory)
      fact("without it", "the request that was refused would have fitted", false);
    if (finding.excuse) {
      const bool is_baseline = finding.excuse->kind == Excuse::Kind::kBaseline;
      fact("excused by", is_baseline ? "the baseline" : "a suppression", false);
      fact("excused by", is_baseline ? "" : finding.excuse->reason, false);
    }
    std::string advice = advice_for(finding);
    std::ranges::replace(advice, '\n', ' ');
    fact("what to do", advice, false);
    fact("to suppress", finding.fails ? suppression_for(finding) : "", true);
    return facts;
  }

  Json json_of(const Finding& finding) {
    const KnownCause* cause = finding.site().explanation;
    const ProcessImage& image = finding.blocks().empty() ? *report_.trace.images.front()
                                                         : *finding.blocks().front().block.image;
    return {{"verdict", name_of(finding.verdict)},
            {"tone", finding.fails                                  ? "fail"
                     : finding.needs_attention() && !finding.excuse ? "warn"
                                                                    : "pass"},
            {"title",
             shown(finding_amount_text(finding) +
                   (cause                        ? ": " + cause->cause
                    : is_told_by_holder(finding) ? ", kept by " + finding.retainers->front().name
                                                 : ""))},
            {"site", shown(site_text(*finding.origin))},
            {"facts", facts_of(finding)},
            {"series", steps(finding.trend.points, std::identity())},
            {"isCount", finding.site().is_object()},
            {"stack", stack_json(*finding.origin, image)}};
  }

  Json json_of(const OutOfMemory& failure) {
    const uint64_t overhead = std::max<int64_t>(failure.overhead_bytes, 0);
    const std::vector<std::pair<std::string, uint64_t>> parts = {
        {"left by earlier runs", failure.earlier_runs_bytes},
        {"this run", failure.this_run_bytes},
        {"made outside any run", failure.baseline_bytes},
        {"free inside the pool", failure.pool_free_bytes},
        {"other processes", failure.other_processes_bytes},
        {"overhead", overhead},
        {"free", failure.free_bytes}};
    const std::string story = out_of_memory_text(report_, failure);
    return {{"title", shown(out_of_memory_heading(failure))},
            {"story", story.substr(story.find('\n') + 1)},
            {"parts", parts},
            {"stack", stack_json(*failure.origin, *failure.image)}};
  }

  [[nodiscard]] Json notices_json() const {
    constexpr size_t kMost = 20;
    Json notices = Json::array();
    if (const std::optional<StateDiff>& diff = report_.diff) {
      notices.push_back(
          {"between", fmt::format("The findings have only what was made from {} to {}.",
                                  diff->from.describe(), diff->to.describe())});
    }
    for (const Gap& gap : first_of(report_.notices.gaps, kMost))
      notices.push_back({"gap", shown(gap.message, 1000)});
    for (const std::string& each : first_of(report_.warnings, kMost))
      notices.push_back({"warning", shown(each, 1000)});
    for (const BudgetResult& each : report_.budget_results) {
      if (!each.fails() || notices.size() > 3 * kMost) continue;
      notices.push_back(
          {"over budget", shown(each.run->name()) + " " + over_budget_text(each, report_.budgets)});
    }
    return notices;
  }

  const std::vector<uint64_t> starts_;
  std::vector<const Finding*> findings_;
  std::set<const Site*> failing_sites_;
  Table<std::string> texts_;
  Table<FrameRow> frames_;
  Table<std::vector<size_t>> stacks_;
  HashMap<const Origin*, size_t> stack_of_;
};

}  // namespace

std::string page_data(const Report& report) {
  return PageData(report).build().dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace vramtrace
