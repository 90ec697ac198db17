// Changes the user's command so that it runs some tests, in a given order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/launch/record.h"

namespace vramtrace {

using Words = std::vector<std::string>;

// With the tests as its arguments, if it plainly runs pytest or unittest. That may not hold, as
// when a plugin shuffles, so try it. Pass only names that the command is known to have.
std::optional<Words> python_command_for(const Words& command, const Words& tests);

// GoogleTest takes no order, but only a seed. So this repeats its shuffle for each, until one fits.
class GoogleTestOrders {
 public:
  // Has the command list its tests. Throws a UserError if it does not.
  GoogleTestOrders(const RecordOptions& options, std::optional<uint64_t> timeout);

  // A long filter goes into `flag_file`. Throws a UserError if no seed has that order.
  Words command_for(const Words& tests, const std::filesystem::path& flag_file);

 private:
  using Place = std::pair<uint32_t, uint32_t>;  // of a suite, and of a test within it

  void read_list(const std::filesystem::path& file);
  [[nodiscard]] bool has_order(uint32_t seed, const std::vector<Place>& tests) const;

  Words command_;  // without the flags that choose tests
  std::vector<uint32_t> suite_sizes_;
  uint32_t death_suites_ = 0;  // they come first, and are shuffled apart
  std::map<std::string, Place> places_;
  uint32_t seed_ = 1;  // the last that fitted
};

}  // namespace vramtrace
