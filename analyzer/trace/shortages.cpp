#include "analyzer/trace/shortages.h"

#include <algorithm>
#include <ranges>

#include "proto/trace.pb.h"

namespace vramtrace {

void ShortageWatch::refused(Shortage shortage, const Record& record) {
  ++image_.survived_refusals;
  const bool same_request = is_unanswered() && latest_->thread == record.thread &&
                            latest_->shortage.python_stack == shortage.python_stack &&
                            latest_->shortage.pool->layer == field::Layer::LAYER_DRIVER;
  if (same_request && shortage.pool->layer != field::Layer::LAYER_DRIVER) {
    shortage.needed_bytes = std::max(shortage.bytes, latest_->shortage.bytes);
  }
  latest_ = {shortage, record.index, record.time, record.thread,
             same_request ? latest_->attempts + 1 : 1};
}

void ShortageWatch::failed(field::FailureCause cause, std::vector<uint32_t> fixtures) {
  using Cause = field::FailureCause;
  if (!latest_) return;
  latest_->shortage.fixtures = std::move(fixtures);
  // A framework raises an exception of its own, while the driver's error code can lead to any.
  const bool could_be_it = cause == Cause::FAILURE_UNKNOWN ||
                           latest_->shortage.pool->layer == field::Layer::LAYER_DRIVER;
  if (cause == Cause::FAILURE_OUT_OF_MEMORY || (is_unanswered() && could_be_it)) blame_latest();
  latest_.reset();
}

void ShortageWatch::run_began() {
  if (latest_) latest_->answered = true;
}

void ShortageWatch::file_ended() {
  if (!is_unanswered() || (image_.exited && image_.exit_status == 0)) return;
  latest_->shortage.only_if_killed = !image_.exited;
  blame_latest();
}

void ShortageWatch::check_for_recovery(const Record& allocation) {
  proto::Allocation message;
  message.ParseFromArray(allocation.body.data(), static_cast<int>(allocation.body.size()));
  const Pool* pool = image_.pool(message.pool());
  latest_->answered = pool && pool->kind == field::MemoryKind::MEMORY_DEVICE;
}

void ShortageWatch::blame_latest() {
  image_.fatal_shortages.emplace(latest_->index, latest_->shortage);
  for (RecordedRun& run : image_.runs | std::views::reverse) {
    run.ran_out_of_memory |=
        run.begin_time <= latest_->time && run.end_time.value_or(UINT64_MAX) >= latest_->time;
    if (run.test) break;
  }
  image_.survived_refusals -= latest_->attempts;
}

}  // namespace vramtrace
