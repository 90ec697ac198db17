// What keeps the analyzer's memory small must not change its answers.
#include <gtest/gtest.h>

#include <random>

#include "analyzer/analysis/trends/classifier.h"
#include "analyzer/analysis/trends/late_peak.h"

namespace vramtrace {
namespace {

TEST(LatePeak, EqualsTheSumAtEveryStep) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    History history;
    LatePeak peak;
    std::vector<std::pair<Step, Amount>> live;
    std::vector<Amount> levels(201);
    for (Step step = 1; step <= 200; ++step) {
      for (unsigned count = random() % 3; count > 0; --count) {
        history.survived(step, live.emplace_back(step, Amount{1 + random() % 100, 1}).second);
      }
      for (unsigned count = random() % 3; count > 0 && !live.empty(); --count) {
        std::swap(live.back(), live[random() % live.size()]);
        const auto [first, block] = live.back();
        live.pop_back();
        history.freed(first, step, block);
        peak.freed(first, step, block, history.cohorts);
        for (Step each = first; each <= step; ++each) levels[each] += block;
      }
    }
    EXPECT_EQ(peak.most(), std::ranges::max(levels)) << seed;
  }
}

// Each step makes a block of `size(step)` bytes, and frees the oldest beyond `kept`.
template <class Size, class Kept>
Verdict thinned_verdict(Size size, Kept kept) {
  constexpr Step kSteps = 20'000;
  const RecordedRun recorded{};
  const vramtrace::Run run{.recorded = &recorded};
  History history;
  std::deque<std::pair<Step, Amount>> live;
  for (Step step = 1; step <= kSteps; ++step) {
    history.survived(step, live.emplace_back(step, Amount{size(step), 1}).second);
    for (; live.size() > kept(step); live.pop_front()) {
      history.freed(live.front().first, step - 1, live.front().second);
    }
    history.sample(step, 64);
  }
  EXPECT_LE(history.samples.size(), 64);
  EXPECT_LE(history.lifetimes.size(), 150);
  return classify(history, std::vector(kSteps, &run));
}

TEST(History, IsJudgedAlikeWhenThinnedOut) {
  std::mt19937 random(1);
  const auto any_size = [&](Step) { return 600 + random() % 400; };
  const auto just = [](size_t count) { return [=](Step) { return count; }; };
  EXPECT_EQ(thinned_verdict(any_size, just(1)), Verdict::kRolling);
  EXPECT_EQ(thinned_verdict(any_size, just(500)), Verdict::kBoundedCache);
  EXPECT_EQ(thinned_verdict(any_size, just(SIZE_MAX)), Verdict::kLeak);
  EXPECT_EQ(thinned_verdict(any_size, [](Step step) { return 1 + step / 2; }), Verdict::kLeak);
  EXPECT_EQ(thinned_verdict([](Step step) { return step; }, just(1)), Verdict::kGrowing);
  for (Step period = 60; period < 70; ++period) {
    const auto sawtooth = [=](Step step) { return 1 + step % period; };
    EXPECT_EQ(thinned_verdict(sawtooth, just(1)), Verdict::kRolling) << period;
  }
}

TEST(History, ACacheThatEvictsAtRandomIsNoLeak) {
  const RecordedRun recorded{};
  const vramtrace::Run run{.recorded = &recorded};
  for (const bool leaks : {false, true}) {
    std::mt19937 random(1);
    History history;
    std::vector<Step> slots(500);
    for (Step step = 1; step <= 300; ++step) {
      for (int count = 0; count < 400; ++count) {
        Step& slot = slots[random() % slots.size()];
        if (slot == step) continue;
        if (slot != 0) history.freed(slot, step - 1, {8, 1});
        history.survived(slot = step, {8, 1});
      }
      if (leaks && step % 10 == 0) history.survived(step, {8, 1});
      history.sample(step, 1000);
    }
    EXPECT_EQ(classify(history, std::vector(300, &run)) == Verdict::kLeak, leaks);
  }
}

}  // namespace
}  // namespace vramtrace
