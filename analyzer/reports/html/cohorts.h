// A lane's blocks, grouped by origin and by the moments that they were live at. That is enough to
// say what persists between any two of those moments.
#pragma once

#include <vector>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

struct Moment {
  enum class Kind { kStart, kRunBegin, kRunEnd, kPeak, kOutOfMemory };  // as in data.js

  Kind kind;
  uint32_t run;
  uint64_t time;
  uint64_t last_serial;  // of the blocks that were made before it
  uint64_t ordinal;      // it is kept while this is a multiple of the stride
};

class Cohorts {
 public:
  static constexpr uint32_t kNever = UINT32_MAX;

  // The origin, the first moment at which the blocks are live, and the first at which they are not.
  using Key = std::tuple<const Origin*, uint32_t, uint32_t>;

  explicit Cohorts(uint64_t start_time) : moments_{{Moment::Kind::kStart, 0, start_time}} {}

  void reach(const Moment& moment);
  // Returns whether it began a cohort.
  bool add(const Block& block, const Origin& origin, bool is_left_at_exit);
  // Keeps fewer moments, and so fewer cohorts. Those that remain are still exact.
  void thin_out(uint64_t stride);

  [[nodiscard]] const std::vector<Moment>& moments() const { return moments_; }
  [[nodiscard]] const HashMap<Key, Amount>& amounts() const { return amounts_; }
  [[nodiscard]] uint64_t stride() const { return stride_; }

 private:
  std::vector<Moment> moments_;
  HashMap<Key, Amount> amounts_;
  uint64_t stride_ = 1;
};

}  // namespace vramtrace
