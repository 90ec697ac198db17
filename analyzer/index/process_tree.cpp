#include "analyzer/index/process_tree.h"

#include <algorithm>
#include <utility>

#include "analyzer/trace/limits.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

size_t generation_of(const ProcessImage& image) {
  return image.parent ? 1 + generation_of(*image.parent) : 1;
}

}  // namespace

void link_processes(Trace& trace) {
  auto& images = trace.images;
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
  }
}

void settle_exits(Trace& trace) {
  const std::vector<bool> replaced = replaced_images(trace);
  for (const auto& image : trace.images) {
    const bool may_have_exited =
        !image->exited && !replaced[image->number] &&
        image->file.ending == RecordReader::Ending::kUnusedRoom &&
        std::ranges::count(image->notices.gaps, "tracing-stopped", &Gap::kind) == 0;
    for (const Recording& launch : trace.recordings) {
      if (!may_have_exited || !launch.exit_status || launch.signal != 0 || launch.pid == 0 ||
          std::ranges::count(launch.files, image->file.source.path().filename().string()) == 0) {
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

std::vector<bool> replaced_images(const Trace& trace) {
  std::vector<bool> replaced(trace.images.size());
  std::map<std::pair<size_t, uint32_t>, size_t> latest;
  for (const auto& image : trace.images) {
    const auto [entry, is_first] = latest.try_emplace({image->clock, image->pid}, image->number);
    if (!is_first) replaced[std::exchange(entry->second, image->number)] = true;
  }
  return replaced;
}

}  // namespace vramtrace
