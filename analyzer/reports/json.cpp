// docs/reference/formats.md describes the fields. Programs rely on them: add, but never change or
// remove.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "analyzer/gate/comparison.h"
#include "analyzer/index/ranks.h"
#include "analyzer/reports/formats.h"
#include "analyzer/reports/wording.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json text_or_null(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text.empty() ? Json() : Json(text);
}

template <class Items, class Convert>
Json list_of(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

std::string as_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json site_json(const Frame& frame) {
  return {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}};
}

Json frame_json(const Frame& frame) {
  Json json = site_json(frame);
  json["module"] = frame.module;
  return json;
}

Json process_json(const std::unique_ptr<ProcessImage>& image) {
  return {{"host", image->host},
          {"pid", image->pid},
          {"rank", or_null(image->rank)},
          {"worker", text_or_null(image->worker)},
          {"label", label_of(*image)},
          {"command", fmt::format("{}", fmt::join(image->arguments, " "))}};
}

Json portion_json(const Portion& portion) {
  return {{"label", label_of(*portion.image)},
          {"rank", or_null(portion.image->rank)},
          {"bytes", portion.amount.bytes},
          {"blocks", portion.amount.blocks}};
}

Json stray_context_json(const StrayContext& stray) {
  return {{"label", label_of(*stray.image)}, {"rank", or_null(stray.image->rank)},
          {"pid", stray.image->pid},         {"thread", stray.thread},
          {"device", stray.device},          {"owner", label_of(*stray.owner)},
          {"bytes", or_null(stray.bytes)},   {"site", site_json(stray.origin->user_frame)}};
}

Json use_json(const DeviceUse& use) {
  return {{"device", use.device},
          {"peak_bytes", use.peak_bytes},
          {"pooled_bytes", use.pooled_bytes},
          {"direct_bytes", use.direct_bytes},
          {"pool_reserve_bytes", use.reserve_bytes},
          {"static_bytes", use.static_bytes}};
}

Json measurement_json(const Measurement& measurement) {
  Json json = use_json(measurement.use);
  json.erase("peak_bytes");
  json["scope"] = measurement.device_wide ? "device" : "process";
  json["measured_bytes"] = measurement.measured_bytes;
  json["unexplained_bytes"] = measurement.unexplained_bytes();
  return json;
}

Json account_json(const DeviceAccount& account) {
  const Device device = account.device() ? *account.device() : Device();
  Json json = use_json(account.at_end);
  json["pid"] = account.image->pid;
  json["name"] = device.name;
  json["uuid"] = fmt::format(
      "{:02x}", fmt::join(std::vector<uint8_t>(device.uuid.begin(), device.uuid.end()), ""));
  json["total_bytes"] = device.total_bytes;
  json["measurement"] =
      account.last_measurement ? measurement_json(*account.last_measurement) : Json();
  return json;
}

Json final_states_json(const Trace& trace) {
  Json states = Json::array();
  for (const auto& image : trace.images) {
    for (const FinalState& state : image->final_states) {
      states.push_back({{"file", image->file.source.path().filename()},
                        {"device", state.device},
                        {"live_bytes", state.live_bytes},
                        {"blocks", or_null(state.blocks)},
                        {"reserved_bytes", state.reserved_bytes},
                        {"segments", or_null(state.segments)}});
    }
  }
  return states;
}

Json run_json(const Run& run) {
  return {{"id", run.id},
          {"parent", run.parent ? Json(run.parent->id) : Json()},
          {"name", run.name()},
          {"pid", run.image->pid},
          {"inferred", run.recorded->inferred},
          {"repetitions", run.recorded->repetitions},
          {"finished", run.finished()},
          {"failed", run.has_failed()},
          {"seconds", static_cast<double>(run.duration()) / 1e9},
          {"peak_bytes", run.peak_bytes},
          {"live_bytes_at_end", run.live_bytes_at_end},
          {"host_bytes_at_end", run.host_bytes_at_end},
          {"objects_at_end", run.objects_at_end},
          {"devices", list_of(run.devices, use_json)}};
}

// One by one, since as a tree they would take ten times the memory.
std::string with_runs(const std::string& report, const std::vector<Run>& runs) {
  constexpr std::string_view kList = "\n  \"runs\": [";
  const size_t inside = report.find(kList) + kList.size();
  std::string text = report.substr(0, inside);
  for (const Run& run : runs) {
    text += &run == runs.data() ? "\n    " : ",\n    ";
    text += run_json(run).dump(-1, ' ', true, Json::error_handler_t::replace);
  }
  return text.append(runs.empty() ? "" : "\n  ").append(report, inside);
}

Json run_names(const Finding& finding) {
  Json names = Json::array();
  std::unordered_set<std::string_view> seen;
  for (const Run* run : finding.runs()) {
    if (seen.insert(run->name()).second) names.push_back(run->name());
  }
  return names;
}

Json holder_paths(const std::vector<Holding>& holdings) {
  Json paths = Json::array();
  for (const Holding& each : holdings) {
    if (!each.path.empty()) paths.push_back(each.path);
  }
  return paths;
}

Json holding_json(const Holding& holding) {
  return {{"path", text_or_null(holding.path)},
          {"how", text_or_null(holding.how)},
          {"paths", holding.paths},
          {"bytes", holding.amount.bytes},
          {"blocks", holding.amount.blocks}};
}

Json retainer_json(const Retainer& retainer) {
  return {{"name", retainer.name},
          {"file", text_or_null(retainer.file)},
          {"line", retainer.line},
          {"entries", retainer.entries},
          {"most_entries", retainer.most_entries > 0 ? Json(retainer.most_entries) : Json()}};
}

Json name_or_null(const Run* run) { return run ? Json(run->name()) : Json(); }

Json out_of_memory_json(const OutOfMemory& failure) {
  const auto leftover_json = [](const OutOfMemory::Leftover& each) {
    return Json{{"run", each.run->name()},
                {"run_id", each.run->id},
                {"bytes", each.amount.bytes},
                {"blocks", each.amount.blocks}};
  };
  const auto process_share_json = [](const auto& each) {
    return Json{
        {"pid", each.first->pid}, {"rank", or_null(each.first->rank)}, {"bytes", each.second}};
  };
  const auto pin_json = [](const OutOfMemory::Share& pin) {
    return Json{{"site", site_json(pin.origin->user_frame)},
                {"run", name_or_null(pin.run)},
                {"bytes", pin.amount.bytes},
                {"blocks", pin.amount.blocks},
                {"pinned_bytes", pin.pinned_bytes},
                {"holders", holder_paths(pin.holdings)}};
  };
  return {{"run", name_or_null(failure.victim())},
          {"run_id", failure.run ? Json(failure.run->id) : Json()},
          {"pid", failure.image->pid},
          {"device", failure.request.pool->device},
          {"source", failure.request.pool->source},
          {"requested_bytes", failure.request.bytes},
          {"size_is_suspect", failure.size_is_suspect()},
          {"site", site_json(failure.origin->user_frame)},
          {"stack", list_of(failure.origin->stack.frames, frame_json)},
          {"conclusion", name_of(failure.conclusion)},
          {"total_bytes", failure.total_bytes},
          {"this_run_bytes", failure.this_run_bytes},
          {"earlier_runs_bytes", failure.earlier_runs_bytes},
          {"baseline_bytes", failure.baseline_bytes},
          {"pool_free_bytes", failure.pool_free_bytes},
          {"other_processes_bytes", failure.other_processes_bytes},
          {"overhead_bytes", failure.overhead_bytes},
          {"free_bytes", failure.free_bytes},
          {"largest_gap_bytes", failure.largest_gap_bytes},
          {"earlier_runs", list_of(failure.leftovers, leftover_json)},
          {"other_processes", list_of(failure.other_processes, process_share_json)},
          {"largest", list_of(failure.largest, pin_json)},
          {"pinned_by", list_of(failure.pins, pin_json)},
          {"reproduced_by", list_of(failure.reproduced_by, name_or_null)},
          {"findings", failure.culprits}};
}

Json excuse_json(const std::optional<Excuse>& excuse) {
  if (!excuse) return {};
  return {{"kind", excuse->kind == Excuse::Kind::kBaseline ? "baseline" : "suppression"},
          {"reason", text_or_null(excuse->reason)}};
}

Json suppression_json(const Suppression& rule) {
  return {{"place", rule.place},
          {"text", rule.text},
          {"reason", text_or_null(rule.reason)},
          {"used", rule.matched.blocks > 0},
          {"bytes", rule.matched.bytes},
          {"over_cap", rule.is_over_its_cap()}};
}

Json residents_json(const Residents& residents) {
  const auto share_json = [](const Residents::Share& share) {
    return Json{{"site", site_json(share.origin->user_frame)},
                {"bytes", share.amount.bytes},
                {"blocks", share.amount.blocks}};
  };
  return {{"bytes", residents.bytes}, {"sites", list_of(residents.shares, share_json)}};
}

Json peak_json(const Report& report, const Peak& peak) {
  Json json = residents_json(peak);
  json["run"] = peak.run != 0 ? Json(report.runs.runs()[peak.run - 1].name()) : Json();
  json["run_id"] = peak.run != 0 ? Json(peak.run) : Json();
  json["device"] = peak.device;
  json["pid"] = peak.image ? Json(peak.image->pid) : Json();
  json["library_bytes"] = peak.library_bytes;
  return json;
}

Json over_budget_json(const Report& report) {
  Json list = Json::array();
  for (const BudgetResult& each : report.budget_results) {
    const auto peak = report.peaks_of_runs.find(each.run->id);
    if (!each.too_slow && !each.too_hungry) continue;
    list.push_back(
        {{"run", each.run->name()},
         {"run_id", each.run->id},
         {"seconds", static_cast<double>(each.nanoseconds) / 1e9},
         {"peak_bytes", each.peak_bytes},
         {"peak", peak == report.peaks_of_runs.end() ? Json() : peak_json(report, peak->second)},
         {"too_slow", each.too_slow},
         {"too_hungry", each.too_hungry},
         {"fails", each.fails()}});
  }
  return list;
}

Json finding_json(const Report& report, const Finding& finding) {
  const KnownCause* cause = finding.site().explanation;
  const std::vector<const Frame*> inside = library_frames(finding.origin->stack);
  return {
      {"id", finding.id},
      {"group", finding.group},
      {"verdict", name_of(finding.verdict)},
      {"fails", finding.fails},
      {"kind", name_of(finding.site().kind)},
      {"object", text_or_null(finding.site().object)},
      {"bytes", finding.amount.bytes},
      {"blocks", finding.amount.blocks},
      {"device", *finding.devices().begin()},
      {"devices", finding.devices()},
      {"runs", run_names(finding)},
      {"ranks", finding.ranks()},
      {"processes", list_of(portions_of(finding), portion_json)},
      {"site", site_json(finding.origin->user_frame)},
      {"library_frame", inside.empty() ? Json() : site_json(*inside.front())},
      {"stack", list_of(finding.origin->stack.frames, frame_json)},
      {"stack_truncated", finding.origin->stack.truncated},
      {"cause", text_or_null(cause ? cause->cause : "")},
      {"advice", text_or_null(advice_for(finding))},
      {"series", finding.trend.points},
      {"per_run", finding.trend.per_run},
      {"runs_that_still_fit", or_null(runs_that_still_fit(finding, report.accounts))},
      {"freed_at",
       list_of(finding.freed_at, [](auto* each) { return site_json(each->user_frame); })},
      {"excused_by", excuse_json(finding.excuse)},
      {"baseline_bytes", finding.in_baseline ? Json(finding.in_baseline->bytes) : Json()},
      {"suppression", suppression_for(finding)},
      {"caused_out_of_memory", finding.caused_out_of_memory},
      {"retainers", list_of(finding.retainers ? *finding.retainers : Retainers(), retainer_json)},
      {"never_freed", finding.are_all(Abandonment::kNeverFreed) ||
                          finding.are_all(Abandonment::kByReset) ||
                          finding.are_all(Abandonment::kByRoutineReset)},
      {"block_names", finding.labels},
      {"holders", holder_paths(finding.holdings)},
      {"holder_details", list_of(finding.holdings, holding_json)}};
}

Json failed_test_json(const FailedTest& failed) {
  const auto legacy_json = [](const FailedTest::Legacy& each) {
    return Json{{"run", each.test->name()}, {"bytes", each.bytes}};
  };
  return {{"run", failed.test->name()},
          {"run_id", failed.test->id},
          {"inherited_bytes", failed.inherited_bytes},
          {"earlier_runs", list_of(failed.legacies, legacy_json)}};
}

Json boundary_json(Boundary boundary) {
  return {{"run", boundary.run}, {"at", boundary.at_begin ? "begin" : "end"}};
}

Json change_json(const Change& change) {
  return {{"site", site_json(change.origin->user_frame)},
          {"kind", name_of(change.origin->site->kind)},
          {"added_bytes", change.added.bytes},
          {"added_blocks", change.added.blocks},
          {"removed_bytes", change.removed.bytes},
          {"removed_blocks", change.removed.blocks}};
}

Json coverage_json(const Report& report) {
  const auto gap_json = [](const Gap& gap) {
    return Json{{"kind", gap.kind}, {"message", gap.message}};
  };
  Json notes = list_of(report.statuses, status_text);
  for (const std::string& note : report.notices.notes) notes.push_back(note);
  return {{"complete", report.notices.gaps.empty()},
          {"simulated", report.simulated},
          {"allocations", report.allocations},
          {"frees", report.frees},
          {"sources", report.sources},
          {"gaps", list_of(report.notices.gaps, gap_json)},
          {"notes", notes}};
}

}  // namespace

std::string comparison_json(const Comparison& comparison, const std::string& a_name,
                            const std::string& b_name) {
  const auto side = [](const Report& report, const std::string& name) {
    return Json{{"trace", name},
                {"result", name_of(report.result)},
                {"coverage", coverage_json(report)},
                {"peak_bytes", report.peak.bytes},
                {"failed_tests", list_of(report.failed_tests, failed_test_json)}};
  };
  const auto site = [](const Comparison::SiteChange& each) {
    return Json{{"site", site_json(each.origin->user_frame)},
                {"a_bytes", each.a_bytes},
                {"b_bytes", each.b_bytes}};
  };
  const auto use = [](const std::optional<Comparison::Use>& each) {
    return each ? Json{{"peak_bytes", each->peak_bytes},
                       {"left_bytes", each->left_bytes},
                       {"inherited_bytes", each->inherited_bytes}}
                : Json();
  };
  const auto test = [&](const Comparison::TestChange& each) {
    return Json{{"name", each.name}, {"a", use(each.a)}, {"b", use(each.b)}};
  };
  const auto suspect = [](const Comparison::Suspect& each) {
    return Json{{"trace", each.in_b ? "b" : "a"},
                {"run", each.run->name()},
                {"bytes", each.bytes},
                {"victim", each.failure->victim()->name()},
                {"came_first_in_both", each.came_first_in_both}};
  };
  return as_text({{"schema", 1},
                  {"a", side(comparison.a, a_name)},
                  {"b", side(comparison.b, b_name)},
                  {"same_order", comparison.same_order},
                  {"sites", list_of(comparison.sites, site)},
                  {"peak_sites", list_of(comparison.peak_sites, site)},
                  {"tests", list_of(comparison.tests, test)},
                  {"suspects", list_of(comparison.suspects, suspect)}});
}

std::string render_json(const Report& report) {
  std::vector<std::reference_wrapper<const Finding>> shown;
  std::ranges::copy_if(report.findings, std::back_inserter(shown),
                       [&](const Finding& each) { return report.view.shows(each); });
  Json json = {
      {"schema", 1},
      {"result", name_of(report.result)},
      {"command_status", or_null(report.command_status)},
      {"coverage", coverage_json(report)},
      {"processes", list_of(report.trace.images, process_json)},
      {"runs", Json::array()},
      {"findings", list_of(shown, [&](const Finding& each) { return finding_json(report, each); })},
      {"out_of_memory", list_of(report.out_of_memory, out_of_memory_json)},
      {"suppressions", list_of(report.suppressions, suppression_json)},
      {"over_budget", over_budget_json(report)},
      {"summary",
       {{"baseline_bytes", report.baseline_bytes},
        {"pool_reserve_bytes", report.total(&DeviceUse::reserve_bytes)},
        {"static_bytes", report.total(&DeviceUse::static_bytes)}}},
      {"devices", list_of(report.accounts, account_json)},
      {"stray_contexts", list_of(report.stray_contexts, stray_context_json)},
      {"final_state", final_states_json(report.trace)},
      {"warnings", report.warnings},
      {"failed_tests", list_of(report.failed_tests, failed_test_json)},
      {"peak", peak_json(report, report.shown_peak())},
      {"end", residents_json(report.at_end)}};
  if (report.diff) {
    json["between"] = {{"from", boundary_json(report.diff->from)},
                       {"to", boundary_json(report.diff->to)},
                       {"changes", list_of(report.diff->changes, change_json)}};
  }
  // All ASCII, since 8-bit controls and direction marks would otherwise reach a terminal.
  return with_runs(as_text(json), report.runs.runs());
}

}  // namespace vramtrace
