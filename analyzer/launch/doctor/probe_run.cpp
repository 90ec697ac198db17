#include "analyzer/launch/doctor/probe_run.h"

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "analyzer/formats/open.h"
#include "analyzer/launch/command.h"
#include "analyzer/reports/wording.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// Sets the command, and returns the file that gets its output.
fs::path prepare(RecordOptions& options, const fs::path& probe) {
  fs::path output = options.folder->string() + ".txt";
  options.command = {"/bin/sh", "-c", R"(exec timeout 15 "$@" >"$0" 2>&1)", output, probe};
  return output;
}

int64_t level_of(const Run& run, const std::string& kind) {
  return static_cast<int64_t>(kind == "device" ? run.live_bytes_at_end
                              : kind == "host" ? run.host_bytes_at_end
                                               : run.objects_at_end);
}

bool is_during(const Run& run, uint64_t time) {
  return run.recorded->begin_time <= time && time <= run.end_time();
}

int64_t bytes_reported_in(const Run& run) {
  uint64_t bytes = 0;
  for (const ActivityRecord& each : run.image->file.activity) {
    if (is_during(run, each.time) && !each.free && !each.pool->is_static) bytes += each.bytes;
  }
  return static_cast<int64_t>(bytes);
}

int64_t bytes_unhooked_in(const Run& run, const IndexedTrace& trace) {
  uint64_t bytes = 0;
  for (const Event& each : trace.index[run.image->number].amendments.by_time) {
    if (is_during(run, each.time) && !each.pool->is_static) bytes += each.bytes;
  }
  return static_cast<int64_t>(bytes);
}

// Nothing if the line is not a path's.
std::optional<PathCheck> check_path(const std::string& line, const Analysis& analysis) {
  const std::vector<Run>& runs = analysis.runs.runs();
  PathCheck path;
  std::string kind;
  std::istringstream fields(line);
  std::getline(fields, path.name, '\t');
  if (!(fields >> path.error >> kind >> path.expected >> path.driver)) return std::nullopt;
  path.is_object = kind == "object";

  const auto before = std::ranges::find(runs, path.name, &Run::name);
  if (runs.end() - before < 3) return path;
  const Run& acquire = before[1];
  path.hooks = level_of(acquire, kind) - level_of(*before, kind) -
               bytes_unhooked_in(acquire, analysis.trace);
  path.left_after_release = level_of(before[2], kind) - level_of(*before, kind);
  path.reported = bytes_reported_in(acquire);
  return path;
}

std::vector<std::string> facts_of(const Analysis& analysis) {
  if (analysis.accounts.empty() || !analysis.accounts.front().device()) return {};
  const DeviceAccount& account = analysis.accounts.front();
  std::vector<std::string> facts{fmt::format("GPU 0 is {}, with {}.", account.device()->name,
                                             size_text(account.device()->total_bytes))};
  for (const SourceStatus& status : account.image->statuses) facts.push_back(status_text(status));
  const bool own = account.last_measurement && !account.last_measurement->device_wide;
  facts.emplace_back(
      own ? "NVML tells this process's own usage."
          : "NVML cannot tell this process's own usage, so figures are device-wide.");
  return facts;
}

}  // namespace

ProbeRun run_probe(const fs::path& probe, RecordOptions options) {
  const fs::path output = prepare(options, probe);
  options.keep_all_activity = true;
  const Recorded recorded = record(options);
  Analysis analysis(index_trace(open_trace({recorded.folder})));
  analyze(analysis, {});

  ProbeRun run{
      .status = recorded.ending.status, .facts = facts_of(analysis), .notices = analysis.notices};
  run.cupti_was_on = std::ranges::any_of(analysis.statuses, &SourceStatus::on);
  std::ifstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (const std::optional<PathCheck> path = check_path(line, analysis)) {
      run.paths.push_back(*path);
    } else if (line.starts_with("? ")) {
      run.facts.push_back(line.substr(2));
    } else {
      run.remarks.push_back(
          line.starts_with(probe.string()) ? line.substr(probe.string().size() + 2) : line);
    }
  }
  return run;
}

std::optional<LateFree> probe_late_free(const fs::path& probe, RecordOptions options) {
  const fs::path output = prepare(options, probe);
  options.command.emplace_back("late");
  options.run_specs = {"process"};
  Analysis analysis(index_trace(open_trace({record(options).folder})));
  analyze(analysis, {});
  LateFree free{.was_seen = analysis.allocations > 0 && analysis.frees == analysis.allocations};
  return std::ifstream(output) >> free.error ? std::optional(free) : std::nullopt;
}

std::optional<int64_t> time_probe(const fs::path& probe, RecordOptions options) {
  const fs::path output = prepare(options, probe);
  options.command.emplace_back("time");
  const Installation installation;
  const int status =
      options.cupti
          ? record(options).ending.status
          : Command(options.command).run(device_environment(options, installation)).status;
  int64_t nanoseconds = 0;
  std::ifstream file(output);
  return status == 0 && file >> nanoseconds ? std::optional(nanoseconds) : std::nullopt;
}

}  // namespace vramtrace
