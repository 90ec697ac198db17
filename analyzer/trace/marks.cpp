#include "analyzer/trace/marks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include "analyzer/user_error.h"
#include "proto/format.h"
#include "proto/trace.pb.h"

namespace vramtrace {
namespace {

constexpr uint32_t kMarkersPid = 0;

// The last mark only ends a run.
std::string image_of(const std::vector<OutsideMark>& marks, uint64_t start_time) {
  proto::Trace image;
  image.set_magic(format::kTraceMagic);
  image.set_version(format::kVersion);
  uint64_t last_time = 0;
  const auto record_at = [&](uint64_t time) {
    proto::Record* record = image.add_records();
    record->set_time_delta(time - std::exchange(last_time, time));
    return record;
  };
  proto::Process& process = *record_at(start_time)->mutable_process();
  process.set_host(marks.front().host);
  process.set_boot_id(marks.front().boot_id);
  process.set_pid(kMarkersPid);
  process.add_arguments("vramtrace");
  process.add_arguments("mark");
  for (uint32_t id = 1; id < marks.size(); ++id) {
    proto::RunBegin& run = *record_at(marks[id - 1].time)->mutable_run_begin();
    run.set_id(id);
    run.set_name(marks[id - 1].name);
    record_at(marks[id].time)->mutable_run_end()->set_id(id);
  }
  record_at(last_time)->mutable_process_end();
  return image.SerializeAsString();
}

// A server's memory goes with it, so a mark after its end would make a leak look freed. And one
// that has not exited still holds its memory, however long ago its last record was.
void fit_to_servers(std::vector<OutsideMark>& marks, const std::vector<ProcessImage*>& images) {
  std::optional<uint64_t> horizon;
  for (ProcessImage* image : images) {
    const auto next = std::ranges::upper_bound(marks, image->start_time, {}, &OutsideMark::time);
    if (next == marks.end() || next->time > image->last_time) continue;  // it worked in one run
    if (!image->exited) image->last_time = std::max(image->last_time, marks.back().time + 1);
    horizon = std::max(horizon.value_or(0), image->last_time);
  }
  if (horizon) std::erase_if(marks, [&](const OutsideMark& mark) { return mark.time > *horizon; });
}

// With a parent, a process that just stops would pass for a worker that was ended on purpose.
void note_unfinished(const std::vector<ProcessImage*>& images) {
  for (ProcessImage* image : images) {
    const auto explains_it = [&](const ProcessImage* other) {
      return std::ranges::count(image->ancestors, other->pid) > 0 ||
             (other->pid == image->pid && other->start_time > image->start_time);
    };
    if (image->exited || std::ranges::any_of(images, explains_it)) continue;
    image->notices.gap(
        "killed",
        fmt::format("Process {} did not exit: it was killed or is still running.", image->pid));
  }
}

}  // namespace

std::optional<OutsideMark> mark_in(const proto::Mark& saved) {
  if (saved.magic() != format::kMarkMagic || saved.version() > format::kVersion ||
      saved.time() == 0 || saved.time() >= INT64_MAX) {
    return std::nullopt;
  }
  return OutsideMark{saved.host(), saved.boot_id(), saved.name(), saved.time()};
}

proto::Mark message_of(const OutsideMark& mark) {
  proto::Mark saved;
  saved.set_magic(format::kMarkMagic);
  saved.set_version(format::kVersion);
  saved.set_host(mark.host);
  saved.set_boot_id(mark.boot_id);
  saved.set_name(mark.name);
  saved.set_time(mark.time);
  return saved;
}

void write_mark(const std::filesystem::path& folder, const OutsideMark& mark) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) {
    throw UserError("cannot mark {}: {}", folder.string(), strerror(errno));
  }
  if (!S_ISDIR(status.st_mode)) throw UserError("{} is not a trace's folder", folder.string());
  if (status.st_uid != geteuid()) {
    throw UserError("{} belongs to user {}, and only that user can mark it", folder.string(),
                    status.st_uid);
  }
  const std::string path =
      folder / fmt::format("mark-{}-{}{}", mark.time, getpid(), format::kMarkExtension);
  const std::string draft = path + ".part";  // so that a reader never sees half of it
  umask(umask(0) | S_IWGRP | S_IWOTH);
  std::ofstream file(draft, std::ios::binary);
  file << message_of(mark).SerializeAsString();
  file.close();
  if (!file || rename(draft.c_str(), path.c_str()) != 0) {
    const std::string reason = strerror(errno);
    remove(draft.c_str());
    throw UserError("cannot write to {}: {}", folder.string(), reason);
  }
}

void read_marks(const std::filesystem::path& folder, std::vector<OutsideMark>& marks,
                Notices& notices) {
  constexpr off_t kLargestMark = 1 << 20;
  struct stat owner{};
  stat(folder.c_str(), &owner);
  std::error_code error;  // whoever lists the trace's files reports it
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& path = entry.path();
    struct stat status{};
    if (path.extension() != format::kMarkExtension || lstat(path.c_str(), &status) != 0) continue;
    if (status.st_uid != owner.st_uid) {
      notices.note("Marks that the folder's owner did not make were ignored.");
      continue;
    }
    proto::Mark saved;
    std::ifstream file;
    if (entry.is_regular_file(error) && status.st_size <= kLargestMark) file.open(path);
    const bool parses = file.is_open() && saved.ParseFromIstream(&file);
    if (std::optional<OutsideMark> mark = parses ? mark_in(saved) : std::nullopt) {
      marks.push_back(std::move(*mark));
    } else {
      notices.gap("damaged-trace", fmt::format("{} is damaged.", path.filename().string()));
    }
  }
}

void add_marked_runs(Trace& trace) {
  std::vector<OutsideMark> marks = std::exchange(trace.marks, {});
  std::ranges::sort(marks, {}, &OutsideMark::time);
  std::map<std::pair<std::string, std::string>, std::vector<OutsideMark>> by_host;
  for (const OutsideMark& mark : marks) {
    std::vector<OutsideMark>& own = by_host[{mark.host, mark.boot_id}];
    if (own.empty() || own.back().time < mark.time) own.push_back(mark);  // not one given twice
  }
  for (auto& [host, own] : by_host) {
    std::vector<ProcessImage*> images;
    uint64_t start_time = own.front().time;
    for (const auto& image : trace.images) {
      if (std::pair(image->host, image->boot_id) != host) continue;
      images.push_back(image.get());
      start_time = std::min(start_time, image->start_time);
    }
    fit_to_servers(own, images);
    if (own.size() < 2 || images.empty()) {
      trace.notices.note(fmt::format(
          "The marks of {} made no run: that takes two, set while its processes are traced.",
          host.first));
      continue;
    }
    if (trace.recordings.empty()) note_unfinished(images);
    for (ProcessImage* image : images) image->ancestors.push_back(kMarkersPid);
    trace.add_image(Source("marks", image_of(own, std::max<uint64_t>(start_time, 1) - 1)));
  }
}

}  // namespace vramtrace
