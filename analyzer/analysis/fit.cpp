#include "analyzer/analysis/fit.h"

#include <algorithm>

namespace vramtrace {
namespace {

// A request that was refused despite enough free memory met some limit. Then all that is certain
// is that the pool may grow as large as it once was.
uint64_t certain_room(const AllocationFailure& request, const DeviceUse& use) {
  if (request.free_bytes && *request.free_bytes < request.needed_bytes) return *request.free_bytes;
  const uint64_t reserved = use.pooled_bytes + use.reserve_bytes;
  const uint64_t room = request.pool_peak_bytes - std::min(request.pool_peak_bytes, reserved);
  return room < request.needed_bytes ? room : 0;
}

}  // namespace

Fit::Fit(const AllocationFailure& request, const Snapshot& snapshot)
    : request_(request), snapshot_(snapshot), room_(certain_room(request, snapshot.use)) {
  const auto place_of = [&](uint64_t address) -> size_t {
    const auto& blocks = snapshot.blocks;
    return std::ranges::lower_bound(blocks, address, {}, &Snapshot::Placed::address) -
           blocks.begin();
  };
  for (const AddressRange range : snapshot.segments) {
    Segment segment{range, place_of(range.start), place_of(range.end), range.bytes()};
    for (size_t place = segment.first; place < segment.last; ++place) {
      segment.free_bytes -= std::min(segment.free_bytes, snapshot.blocks[place].block.bytes);
    }
    segments_.push_back(segment);
    largest_gap_ = std::max(largest_gap_, largest_gap_in(segment, [](size_t) { return false; }));
  }
}

bool Fit::without(const Choice& is_gone) const {
  const uint64_t gone = bytes_of(is_gone);
  if (gone == 0) return false;
  // The remaining blocks would have been placed otherwise, so bytes count wherever they lie.
  const uint64_t slack = snapshot_.use.reserve_bytes;
  if (with(with(slack) ? gone : gone + slack)) return true;

  // And a small block can keep a large segment, or a large gap, from being of any use.
  uint64_t returned = 0;
  for (const Segment& segment : segments_) {
    const uint64_t gap = largest_gap_in(segment, is_gone);
    if (gap >= request_.bytes && gap > largest_gap_) return true;
    if (gap == segment.range.bytes() && segment.first < segment.last) returned += gap;
  }
  return with(returned);
}

uint64_t Fit::bytes_of(const Choice& chosen) const {
  uint64_t bytes = 0;
  for (size_t place = 0; place < snapshot_.blocks.size(); ++place) {
    if (chosen(place)) bytes += snapshot_.blocks[place].block.bytes;
  }
  return bytes;
}

uint64_t Fit::largest_gap_in(const Segment& segment, const Choice& is_gone) const {
  uint64_t largest = 0, start = segment.range.start;
  for (size_t place = segment.first; place < segment.last; ++place) {
    if (is_gone(place)) continue;
    const Snapshot::Placed& placed = snapshot_.blocks[place];
    largest = std::max(largest, placed.address - std::min(start, placed.address));
    start = std::max(start, placed.address + placed.block.bytes);
  }
  return std::max(largest, segment.range.end - std::min(start, segment.range.end));
}

}  // namespace vramtrace
