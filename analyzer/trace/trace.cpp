#include "analyzer/trace/trace.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "analyzer/imports/imports.h"
#include "analyzer/pack/pack.h"
#include "analyzer/trace/cross_check.h"
#include "analyzer/trace/inference.h"
#include "analyzer/trace/limits.h"
#include "analyzer/trace/marks.h"
#include "analyzer/trace/roles.h"
#include "analyzer/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// A process that was killed, or met a full disk, just as it made its file.
bool is_blank(const fs::path& file) {
  std::array<char, 1> first{};
  return Source(file).read(0, first) == 0 || first[0] == 0;
}

void add_file(Trace& trace, const fs::path& file) {
  if (is_pack(file)) {
    add_pack(trace, file);
  } else if (file.extension() != format::kRecordingExtension) {
    trace.add_image(import_file(file).value_or(Source(file)));
  } else if (std::optional<Recording> recording = read_recording(file)) {
    trace.recordings.push_back(std::move(*recording));
  } else {
    trace.notices.gap("damaged-trace", fmt::format("{} is damaged.", file.filename().string()));
  }
}

// Its own, or an ancestor's.
bool has_marked_runs(const ProcessImage& image) {
  const RecordedRun* first = image.runs.empty() ? nullptr : &image.runs.front();
  return (first && !first->inferred && first->spec != format::kFallbackSpec) ||
         (image.parent && has_marked_runs(*image.parent));
}

bool has_real_runs(const ProcessImage& image) {
  return std::ranges::any_of(image.runs,
                             [](auto& run) { return run.spec != format::kFallbackSpec; }) ||
         (image.parent && has_real_runs(*image.parent));
}

// A fallback is set aside meanwhile, as a process with runs gets none inferred.
void settle_runs(ProcessImage& image) {
  std::optional<RecordedRun> fallback;
  std::erase(image.run_specs, format::kFallbackSpec);
  if (!image.runs.empty() && image.runs.front().spec == format::kFallbackSpec) {
    fallback = image.runs.front();
    image.runs.erase(image.runs.begin());
  }
  if (image.run_specs.empty() && !has_marked_runs(image)) infer_runs(image);
  if (fallback && !has_real_runs(image)) image.runs.push_back(*fallback);
}

// A process that exits by a bare system call cannot say so, but its launcher may know.
void settle_exits(Trace& trace) {
  const std::vector<bool> replaced = replaced_images(trace);
  for (const auto& image : trace.images) {
    const bool may_have_exited =
        !image->exited && !replaced[image->number] &&
        image->ending == RecordReader::Ending::kUnusedRoom &&
        std::ranges::count(image->notices.gaps, "tracing-stopped", &Gap::kind) == 0;
    for (const Recording& launch : trace.recordings) {
      if (!may_have_exited || !launch.exit_status || launch.signal != 0 || launch.pid == 0 ||
          std::ranges::count(launch.files, image->source.path().filename().string()) == 0) {
        continue;
      }
      if (image->pid == launch.pid) image->exit_status = *launch.exit_status;
      image->exited |= image->pid == launch.pid || (image->exits_unseen && launch.exit_status == 0);
    }
    for (RecordedRun& run : image->runs) {
      if (run.whole_process && image->exited && !run.end_time) run.end_time = image->last_time;
    }
  }
}

size_t generation_of(const ProcessImage& image) {
  return image.parent ? 1 + generation_of(*image.parent) : 1;
}

void check_nothing_is_missing(Trace& trace, size_t first_recording, const fs::path& folder) {
  std::map<fs::path, const ProcessImage*> images;
  for (const auto& image : trace.images) images[image->source.path()] = image.get();
  for (const Recording& recording : std::span(trace.recordings).subspan(first_recording)) {
    for (size_t place = 0; const std::string& name : recording.files) {
      const uint64_t records =
          place < recording.file_records.size() ? recording.file_records[place] : 0;
      ++place;
      const auto image = images.find(folder / name);
      if (std::error_code error; !fs::exists(folder / name, error)) {
        trace.notices.gap("damaged-trace", fmt::format("{} is missing from the trace.", name));
      } else if (image != images.end() && image->second->records < records &&
                 image->second->notices.gaps.empty()) {
        trace.notices.gap("damaged-trace",
                          fmt::format("{} has lost records since it was written.", name));
      }
    }
  }
}

// As when a folder is given beside its own pack. The longer copy is kept.
void drop_copies(Trace& trace) {
  std::map<std::tuple<std::string, std::string, uint32_t, uint64_t>, std::unique_ptr<ProcessImage>*>
      known;
  for (auto& image : trace.images) {
    if (image->boot_id.empty()) continue;  // imported
    const auto [first, is_new] =
        known.try_emplace({image->host, image->boot_id, image->pid, image->start_time}, &image);
    if (is_new || !(image->source.is_from_pack() || (*first->second)->source.is_from_pack()))
      continue;
    if (image->records > (*first->second)->records) first->second->swap(image);
    trace.notices.add(image->notices);
    image.reset();
  }
  std::erase(trace.images, nullptr);
}

}  // namespace

void Trace::add_image(Source source) {
  images.push_back(std::make_unique<ProcessImage>(std::move(source)));
  survey(*images.back());
  cross_check(*images.back());
}

void Trace::arrange() {
  std::ranges::stable_sort(images, {}, [](const auto& image) {
    return std::tie(image->boot_id, image->host, image->start_time);
  });
  std::unordered_map<uint32_t, const ProcessImage*> latest_with_pid;
  for (size_t number = 0; number < images.size(); ++number) {
    ProcessImage& image = *images[number];
    const ProcessImage& previous = *images[number > 0 ? number - 1 : 0];
    const bool same_host = previous.boot_id == image.boot_id && previous.host == image.host;
    if (!same_host) latest_with_pid.clear();
    image.number = number;
    image.clock = same_host ? previous.clock : previous.clock + 1;
    for (const uint32_t pid : image.ancestors) {
      if (!image.parent && latest_with_pid.contains(pid)) image.parent = latest_with_pid[pid];
    }
    if (generation_of(image) > limits::kGenerations) {
      throw UserError("this trace has more than {} generations of processes", limits::kGenerations);
    }
    latest_with_pid[image.pid] = &image;
    settle_runs(image);
  }
  settle_exits(*this);
  settle_ranks(*this);
}

std::vector<fs::path> trace_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path extension = entry.path().extension();
    if ((extension == format::kTraceExtension || extension == format::kRecordingExtension) &&
        entry.is_regular_file()) {
      files.push_back(entry.path());
    }
  }
  if (error) throw UserError("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

Trace gather_trace(const std::vector<fs::path>& paths) {
  Trace trace;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw UserError("cannot read {}: {}", path.string(), error.message());
    if (!is_directory(status) && !is_regular_file(status)) {
      throw UserError("{} is not a vramtrace trace", path.string());
    }
    if (is_directory(status)) read_marks(path, trace.marks, trace.notices);
    const auto files = is_directory(status) ? trace_files_in(path) : std::vector{path};
    if (files.empty()) throw UserError("{} holds no vramtrace trace", path.string());
    const size_t first_recording = trace.recordings.size();
    for (const fs::path& file : files) {
      if (!seen.insert(fs::canonical(file)).second) continue;
      if (is_directory(status) && is_blank(file)) {
        trace.notices.gap(
            "damaged-trace",
            fmt::format("{} is empty: its process could not write it.", file.filename().string()));
      } else {
        add_file(trace, file);
      }
    }
    if (is_directory(status)) check_nothing_is_missing(trace, first_recording, path);
  }
  drop_copies(trace);
  return trace;
}

Trace open_trace(const std::vector<fs::path>& paths) {
  Trace trace = gather_trace(paths);
  add_marked_runs(trace);
  trace.arrange();
  return trace;
}

}  // namespace vramtrace
