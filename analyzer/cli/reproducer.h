// Runs a trace's tests again, and finds the fewest that still fail.
#pragma once

#include "analyzer/cli/attempts.h"
#include "analyzer/launch/orders/orders.h"

namespace vramtrace {

class Reproducer {
 public:
  // Throws a UserError if the trace has no tests that can be given an order.
  Reproducer(const Attempts& attempts, const Report& original);

  // Each prints what came of it, and returns whether it failed as the trace did.
  bool replay();
  bool minimize();

 private:
  [[nodiscard]] std::vector<Words> suspects() const;
  [[nodiscard]] Words with_victim(Words tests) const;
  RecordOptions options_for(const Words& tests);
  // Empty if it did not run those tests in that order.
  std::optional<bool> outcome_of(const Words& tests, const RecordOptions& options,
                                 bool attended = false);
  bool fails_after(const Words& tests);
  Words shrink(Words tests);
  bool confirm(const Words& tests);
  void print_command(const RecordOptions& options) const;

  const Attempts& attempts_;
  const Report& original_;
  const FailedTest* victim_;  // null if only a finding, or the command as a whole, failed
  Words all_, before_;        // the tests of its process, and those that came before it
  std::optional<GoogleTestOrders> googletest_;
  std::map<Words, bool> known_;
  int attempts_made_ = 0;
};

}  // namespace vramtrace
