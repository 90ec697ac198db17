#include "analyzer/analysis/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "analyzer/analysis/peers.h"
#include "analyzer/index/process_tree.h"
#include "analyzer/index/ranks.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {
namespace {

// " on rank 2", or nothing for a process that is no rank or worker and belongs to none.
std::string on_member(const ProcessImage& image) {
  return member_of(image) ? " on " + label_of(image) : "";
}

void check_launches(const Trace& trace, Notices& notices) {
  for (const Recording& recording : trace.recordings) {
    for (const Gap& gap : recording.gaps) notices.gap(gap.kind, gap.message);
    if (recording.signal != 0) {
      notices.gap("killed", fmt::format("The command was killed by signal {} ({}). The trace has "
                                        "all that it did until then.",
                                        recording.signal, strsignal(recording.signal)));
    } else if (recording.is_unfinished()) {
      notices.gap("unfinished",
                  "The command is still running, or was killed together with "
                  "vramtrace. The trace has all that it did so far.");
    }
  }
}

void check_processes(const Trace& trace, Notices& notices) {
  const std::set<const ProcessImage*> dead_ranks = check_ranks(trace, notices);
  const std::vector<bool> replaced = replaced_images(trace);
  for (const auto& image : trace.images) {
    notices.add(image->notices);
    if (dead_ranks.contains(image.get())) continue;
    const bool idle_child =
        image->parent && image->definitions.pools.empty();  // such as a death test's
    if (image->exited || idle_child || !image->notices.gaps.empty()) continue;
    const std::string message = fmt::format(
        "Process {}{} did not exit: it was killed, called exec or is still running.", image->pid,
        member_of(*image) ? fmt::format(" ({})", label_of(*member_of(*image))) : "");
    // Workers are often ended by their parent, and `record` knows how the command itself ended.
    if (image->parent || replaced[image->number] || !trace.recordings.empty()) {
      notices.note(message);
    } else {
      notices.gap("killed", message);
    }
  }
}

std::string some_run_names(const Trace& trace, const RunTable& runs) {
  constexpr size_t kMost = 20;
  std::set<std::string_view> names;
  for (const auto& image : trace.images) {
    for (const std::string& name : image->seen_names) {
      if (names.size() < kMost) names.insert(name);
    }
  }
  for (const Run& run : runs.runs()) {
    if (names.size() < kMost) names.insert(run.name());
  }
  return names.empty() ? "" : fmt::format(" The names seen include: {}.", fmt::join(names, ", "));
}

// Returns whether all did.
bool check_specs_matched(const Trace& trace, const RunTable& runs, Notices& notices) {
  std::set<std::string> unmatched;
  for (const auto& image : trace.images) {
    unmatched.insert(image->run_specs.begin(), image->run_specs.end());
  }
  for (const Run& run : runs.runs()) unmatched.erase(run.recorded->spec);
  for (const std::string& spec : unmatched) {
    const char* hint = spec.starts_with("py:")
                           ? "Check the module's and the function's names, and that it is called."
                           : "Check its spelling.";
    notices.gap("unmatched-runs", fmt::format("--runs {} never matched. {}{}", spec, hint,
                                              some_run_names(trace, runs)));
  }
  return unmatched.empty();
}

void check_runs(const IndexedTrace& trace, const RunTable& runs, Notices& notices) {
  const RunChoice& choice = trace.run_choice;
  if (choice.kind == RunChoice::Kind::kNone) return;
  if (choice.kind == RunChoice::Kind::kStack && runs.runs().empty()) {
    notices.gap(
        "unmatched-runs",
        fmt::format("--runs stack:{} never matched. It takes a function, as reports name it, "
                    "that allocates in at least three passes of a loop.",
                    choice.function));
  } else if (check_specs_matched(trace, runs, notices) && runs.runs().empty()) {
    const bool imported = !trace.images.front()->final_states.empty();
    notices.gap(
        "no-runs",
        fmt::format("No runs were marked or could be inferred, so there is nothing to compare. {}",
                    imported
                        ? "One step cannot be judged: record four or more."
                        : "One step cannot be judged: repeat the work, or use --runs process."));
  }
  const auto unfinished = [](const Run& run) { return !run.finished(); };
  const auto first = std::ranges::find_if(runs.runs(), unfinished);
  if (first == runs.runs().end()) return;
  const auto others = std::ranges::count_if(runs.runs(), unfinished) - 1;
  notices.gap("unfinished-run",
              fmt::format("Run {} ({}){}{} never ended, so what it left was not judged.", first->id,
                          first->name(), on_member(*first->image),
                          others > 0 ? fmt::format(", like {} more,", others) : ""));
}

void check_work_is_in_runs(const Trace& trace, const RunTable& runs,
                           const std::vector<Totals>& totals, Notices& notices) {
  if (runs.runs().empty()) return;
  std::map<size_t, uint64_t> last_end;  // on each clock
  for (const Run& run : runs.runs()) {
    last_end[run.image->clock] = std::max(last_end[run.image->clock], run.end_time());
  }
  bool any_in_time = false;
  for (const auto& image : trace.images) {
    const Totals& process = totals[image->number];
    any_in_time |= process.belongs_to_runs && process.first_use_time <= last_end[image->clock];
    if (process.belongs_to_runs || process.allocations == 0) continue;
    notices.gap("no-runs",
                fmt::format("Process {} ({:.60}) allocated outside any run, so it was not judged.",
                            image->pid, fmt::format("{}", fmt::join(image->arguments, " "))));
  }
  if (!any_in_time) {
    notices.gap("no-runs",
                "The runs were over before the GPU was first used. Mark the code that uses it.");
  }
}

// What an announced block once lay in is reserve, so a pool that is itself leaked has no finding.
void check_pool_reserve(const RunTable& runs, Notices& notices) {
  constexpr int kRises = 4;
  struct Reserve {
    uint64_t bytes = 0;
    int rises = 0;  // in a row, up to the last run
  };
  std::map<const Series*, Reserve> reserves;
  std::map<const Series*, const ProcessImage*> images;
  for (const Run& run : runs.runs()) {
    if (!run.series || !run.finished()) continue;
    uint64_t bytes = 0;
    for (const DeviceUse& use : run.devices) bytes += use.reserve_bytes;
    Reserve& reserve = reserves[run.series];
    reserve = {bytes, bytes > reserve.bytes ? reserve.rises + 1 : 0};
    images[run.series] = run.image;
  }
  for (const auto& [series, reserve] : reserves) {
    const bool has_own_pool = std::ranges::any_of(
        images[series]->definitions.pools,
        [](const auto& entry) { return entry.second.layer == field::Layer::LAYER_APPLICATION; });
    if (!has_own_pool || reserve.rises < kRises) continue;
    notices.gap("growing-pool",
                fmt::format("Pool reserve rose in each of the last {} runs. Check that your pools "
                            "reuse their memory, and release it when they are destroyed.",
                            reserve.rises));
  }
}

// Returns whether it refused anything.
bool check_simulator(const Trace& trace, Notices& notices) {
  std::set<std::string_view> calls, files;
  for (const auto& image : trace.images) {
    if (image->simulator.failed_after_stale_count)
      notices.note(
          "A failure may come from a value that no kernel computed, as none runs on the "
          "simulator.");
    calls.insert(image->simulator.refused_calls.begin(), image->simulator.refused_calls.end());
    files.insert(image->simulator.refused_starts.begin(), image->simulator.refused_starts.end());
  }
  if (!calls.empty())
    notices.note(fmt::format("The simulator refused {}. A GPU may not.", fmt::join(calls, ", ")));
  for (const std::string_view file : files) {
    if (is_from_nvidia(file)) {
      notices.note(fmt::format("The simulator cannot run {}.", file));
    } else {
      notices.gap("no-gpu-activity",
                  fmt::format("The simulator cannot run the static CUDA runtime: build with "
                              "-cudart shared. It is linked into {}.",
                              file));
    }
  }
  return !calls.empty() || !files.empty();
}

std::string why_no_activity(const Trace& trace, bool was_refused) {
  if (was_refused) return "the simulator refused what the command tried.";
  if (std::ranges::any_of(trace.images, &ProcessImage::detached))
    return "the process made none while it was watched.";
  return fmt::format("the command never touched a GPU, or did not load the tracer.{}",
                     is_simulated(trace) ? "" : " With no GPU here, add --simulate-gpu.");
}

}  // namespace

bool used_gpu(const Totals& process) { return process.allocations > 0 || process.objects_made > 1; }

Notices check_coverage(const IndexedTrace& trace, const RunTable& runs,
                       const std::vector<Totals>& totals, bool allow_no_gpu) {
  Notices notices = trace.notices;
  const bool was_refused = check_simulator(trace, notices);
  check_launches(trace, notices);
  check_processes(trace, notices);
  if (std::ranges::any_of(totals, used_gpu)) {
    check_runs(trace, runs, notices);
    check_work_is_in_runs(trace, runs, totals, notices);
    check_pool_reserve(runs, notices);
  } else if (!allow_no_gpu &&
             std::ranges::count(notices.gaps, "no-gpu-activity", &Gap::kind) == 0 &&
             !(trace.images.empty() &&
               std::ranges::count(notices.gaps, "tracing-stopped", &Gap::kind))) {
    notices.gap("no-gpu-activity",
                "No GPU allocation was seen: " + why_no_activity(trace, was_refused));
  }
  return notices;
}

std::vector<std::string> sources_of(const Trace& trace) {
  std::set<std::pair<field::Layer, std::string>> layers;
  bool python = false;
  for (const auto& image : trace.images) {
    for (const auto& [id, pool] : image->definitions.pools) layers.emplace(pool.layer, pool.source);
    for (const SourceStatus& status : image->statuses) {
      if (status.on) layers.emplace(field::Layer::LAYER_DRIVER, status.source);
    }
    for (const auto& [id, frame] : image->definitions.python_frames) python |= !frame.file.empty();
  }
  std::vector<std::string> sources;
  sources.reserve(layers.size() + 1);
  for (const auto& [layer, source] : layers) sources.push_back(source);
  if (python) sources.emplace_back("Python stacks");
  return sources;
}

bool is_simulated(const Trace& trace) {
  return std::ranges::any_of(trace.images, &ProcessImage::simulated) ||
         std::ranges::any_of(trace.recordings, &Recording::simulated);
}

}  // namespace vramtrace
