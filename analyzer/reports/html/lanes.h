// A lane is what the page shows at once: the memory of one process on one device.
#pragma once

#include <vector>

#include "analyzer/gate/report.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

struct Lane {
  static constexpr int64_t kHost = -1;
  static constexpr size_t kMostBands = 8;

  // A site that is drawn apart. If there are few, each of their callers is.
  struct Band {
    const Origin* origin;
    const Frame* caller;
  };

  const ProcessImage* image;
  int64_t device;
  uint64_t events = 0;
  uint64_t first_time = 0;
  uint64_t last_time = 0;
  uint64_t peak_bytes = 0;
  uint64_t peak_serial = 0;  // of the block that first reached it
  std::vector<Band> bands;
  HashMap<const Origin*, size_t> places;  // among the bands
  bool has_other_sites = false;

  static int64_t device_of(const Block& block) {
    return block.pool->kind == field::MemoryKind::MEMORY_HOST ? kHost : block.pool->device;
  }
  [[nodiscard]] size_t band_of(const Origin& origin) const {
    const auto place = places.find(&origin);
    return place == places.end() ? bands.size() : place->second;
  }
  [[nodiscard]] bool holds(const Block& block) const {
    return block.image == image && device_of(block) == device;
  }
};

class Lanes {
 public:
  explicit Lanes(const Report& report);  // replays the trace

  [[nodiscard]] const std::vector<Lane>& all() const { return lanes_; }
  [[nodiscard]] size_t place_of(const Block& block) const { return places_.at(key_of(block)); }

 private:
  class Survey;
  using Key = std::pair<const ProcessImage*, int64_t>;

  static Key key_of(const Block& block) { return {block.image, Lane::device_of(block)}; }

  std::vector<Lane> lanes_;
  HashMap<Key, size_t> places_;
};

}  // namespace vramtrace
