#include "analyzer/formats/open.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "analyzer/formats/pack/pack.h"
#include "analyzer/formats/pytorch/imports.h"
#include "analyzer/trace/marks.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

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

void check_nothing_is_missing(Trace& trace, size_t first_recording, const fs::path& folder) {
  std::map<fs::path, const ProcessImage*> images;
  for (const auto& image : trace.images) images[image->file.source.path()] = image.get();
  for (const Recording& recording : std::span(trace.recordings).subspan(first_recording)) {
    for (size_t place = 0; const std::string& name : recording.files) {
      const uint64_t records =
          place < recording.file_records.size() ? recording.file_records[place] : 0;
      ++place;
      const auto image = images.find(folder / name);
      if (std::error_code error; !fs::exists(folder / name, error)) {
        trace.notices.gap("damaged-trace", fmt::format("{} is missing from the trace.", name));
      } else if (image != images.end() && image->second->file.records < records &&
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
    if (is_new ||
        !(image->file.source.is_from_pack() || (*first->second)->file.source.is_from_pack()))
      continue;
    if (image->file.records > (*first->second)->file.records) first->second->swap(image);
    trace.notices.add(image->notices);
    image.reset();
  }
  std::erase(trace.images, nullptr);
}

}  // namespace

bool is_blank(const fs::path& file) {
  std::array<char, 1> first{};
  return Source(file).read(0, first) == 0 || first[0] == 0;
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
  std::ranges::sort(files, {}, &fs::path::native);
  return files;
}

Trace open_trace(const std::vector<fs::path>& paths) {
  Trace trace;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw UserError("cannot read {}: {}", path.string(), error.message());
    if (!is_directory(status) && !is_regular_file(status)) {
      throw UserError("{} is not a vramtrace trace", path.string());
    }
    trace.paths.push_back(path);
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

}  // namespace vramtrace
