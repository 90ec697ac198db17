// Some rare records make the replay look at every live block. A file with very many of both would
// take hours, so it is refused instead.
#pragma once

#include "analyzer/trace/limits.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {

class ScanBudget {
 public:
  explicit ScanBudget(uint64_t records)
      : left_(limits::kScanned + limits::kScannedPerRecord * records) {}

  void spend(uint64_t blocks) {
    if (blocks > left_) {
      throw UserError("the trace has too many resets, pools or searches for so many live blocks");
    }
    left_ -= blocks;
  }

 private:
  uint64_t left_;
};

}  // namespace vramtrace
