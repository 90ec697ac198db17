// All that is on one device at one moment.
#pragma once

#include <vector>

#include "analyzer/ledger/block.h"

namespace vramtrace {

struct AddressRange {
  uint64_t start;
  uint64_t end;

  [[nodiscard]] uint64_t bytes() const { return end - start; }
};

struct Snapshot {
  struct Placed {
    Block block;
    uint64_t address;  // 0 unless it lies in a pool
    bool run_has_ended;
  };

  const ProcessImage* image;
  const Run* run;  // the innermost that is open, if any is
  DeviceUse use;
  std::vector<Placed> blocks;          // this process's, by address
  std::vector<AddressRange> segments;  // of its pools, by address
  std::vector<std::pair<const ProcessImage*, uint64_t>> other_processes;  // and their bytes
};

}  // namespace vramtrace
