// Whether a refused request would have fitted, had some blocks not been there.
#pragma once

#include <functional>
#include <vector>

#include "analyzer/ledger/snapshot.h"

namespace vramtrace {

class Fit {
 public:
  // Is given a place among the snapshot's blocks.
  using Choice = std::function<bool(size_t)>;

  struct Segment {
    AddressRange range;
    size_t first;  // its blocks' places
    size_t last;
    uint64_t free_bytes;
  };

  Fit(const AllocationFailure& request, const Snapshot& snapshot);

  [[nodiscard]] bool without(const Choice& is_gone) const;
  [[nodiscard]] uint64_t bytes_of(const Choice& chosen) const;
  [[nodiscard]] uint64_t largest_gap() const { return largest_gap_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }

  // Whether these bytes and the room that the device had add up to the request.
  [[nodiscard]] bool with(uint64_t more_bytes) const {
    return room_ + more_bytes >= request_.needed_bytes;
  }

 private:
  [[nodiscard]] uint64_t largest_gap_in(const Segment& segment, const Choice& is_gone) const;

  const AllocationFailure& request_;
  const Snapshot& snapshot_;
  uint64_t room_ = 0;
  std::vector<Segment> segments_;
  uint64_t largest_gap_ = 0;
};

}  // namespace vramtrace
