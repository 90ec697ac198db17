#include "analyzer/trace/allocation_failures.h"

#include <algorithm>
#include <ranges>

#include "proto/trace.pb.h"

namespace vramtrace {

void AllocationFailureTracker::refused(AllocationFailure request, const Record& record) {
  ++image_.file.survived_failures;
  const bool same_request = is_unanswered() && latest_->thread == record.thread &&
                            latest_->request.python_stack == request.python_stack &&
                            latest_->request.pool->layer == field::Layer::LAYER_DRIVER;
  if (same_request && request.pool->layer != field::Layer::LAYER_DRIVER) {
    request.needed_bytes = std::max(request.bytes, latest_->request.bytes);
  }
  latest_ = {request, record.index, record.time, record.thread,
             same_request ? latest_->attempts + 1 : 1};
}

void AllocationFailureTracker::failed(field::FailureCause cause, std::vector<uint32_t> fixtures) {
  using Cause = field::FailureCause;
  if (!latest_) return;
  latest_->request.fixtures = std::move(fixtures);
  // A framework raises an exception of its own, while the driver's error code can lead to any.
  const bool could_be_it =
      cause == Cause::FAILURE_UNKNOWN || latest_->request.pool->layer == field::Layer::LAYER_DRIVER;
  if (cause == Cause::FAILURE_OUT_OF_MEMORY || (is_unanswered() && could_be_it)) blame_latest();
  latest_.reset();
}

void AllocationFailureTracker::run_began() {
  if (latest_) latest_->answered = true;
}

void AllocationFailureTracker::file_ended() {
  if (!is_unanswered() || (image_.exited && image_.exit_status == 0)) return;
  latest_->request.only_if_killed = !image_.exited;
  blame_latest();
}

void AllocationFailureTracker::check_for_recovery(const Record& allocation) {
  proto::Allocation message;
  message.ParseFromArray(allocation.body.data(), static_cast<int>(allocation.body.size()));
  const Pool* pool = image_.definitions.pool(message.pool());
  latest_->answered = pool && pool->kind == field::MemoryKind::MEMORY_DEVICE;
}

void AllocationFailureTracker::blame_latest() {
  image_.file.fatal_failures.emplace(latest_->index, latest_->request);
  for (RecordedRun& run : image_.runs | std::views::reverse) {
    run.ran_out_of_memory |=
        run.begin_time <= latest_->time && run.end_time.value_or(UINT64_MAX) >= latest_->time;
    if (run.test) break;
  }
  image_.file.survived_failures -= latest_->attempts;
}

}  // namespace vramtrace
