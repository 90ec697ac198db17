// Decides which refused requests for memory made a test or the process fail.
#pragma once

#include <optional>

#include "analyzer/trace/process_image.h"

namespace vramtrace {

// Follows one file's records in order, and fills in its fatal and survived failures.
class AllocationFailureTracker {
 public:
  explicit AllocationFailureTracker(ProcessImage& image) : image_(image) {}

  void refused(AllocationFailure request, const Record& record);
  void allocated(const Record& record) {
    if (is_unanswered() && record.thread == latest_->thread) check_for_recovery(record);
  }
  void failed(field::FailureCause cause, std::vector<uint32_t> fixtures);
  void run_began();
  void test_boundary() { latest_.reset(); }
  void file_ended();

  [[nodiscard]] bool is_unanswered() const { return latest_ && !latest_->answered; }

 private:
  struct Refusal {
    AllocationFailure request;
    RecordIndex index;
    uint64_t time;
    uint32_t thread;
    uint64_t attempts;  // an allocator asks the driver more than once before it gives up
    bool answered = false;
  };

  void check_for_recovery(const Record& allocation);
  void blame_latest();

  ProcessImage& image_;
  std::optional<Refusal> latest_;
};

}  // namespace vramtrace
