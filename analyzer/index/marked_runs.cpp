#include "analyzer/index/marked_runs.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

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
