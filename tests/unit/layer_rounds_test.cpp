#include "analyzer/index/layer_rounds.h"

#include <gtest/gtest.h>

#include <string_view>

namespace vramtrace {
namespace {

using Rounds = std::vector<std::pair<Position, Position>>;

// A letter is a module, called from one line if it is small and from another if it is a capital.
// A bar is other work.
Rounds rounds_in(std::string_view calls, uint64_t live_blocks = 100) {
  LayerRounds finder;
  for (Position position = 0; position < calls.size(); ++position) {
    const char call = calls[position];
    if (call == '|') {
      finder.interrupt(position);
    } else {
      finder.called(call, call < 'a' ? 1 : 2, position, live_blocks);
    }
  }
  Rounds rounds;
  for (const Span& round : finder.finish()) rounds.emplace_back(round.first, round.last);
  return rounds;
}

TEST(LayerRounds, EndWhereAModuleComesAgain) {
  EXPECT_EQ(rounds_in("abcdabcdabc"), (Rounds{{0, 3}, {4, 7}, {8, 10}}));
}

TEST(LayerRounds, EachLineHasItsOwn) {
  EXPECT_EQ(rounds_in("aAbBcCaAbBcC"), (Rounds{{0, 4}, {1, 5}, {6, 10}, {7, 11}}));
  EXPECT_EQ(rounds_in("Xabcabc"), (Rounds{{1, 3}, {4, 6}}));
}

TEST(LayerRounds, ModelsThatAreRunOneAfterAnotherAreNoLayers) {
  EXPECT_EQ(rounds_in("aaabbbcccddd"), Rounds());
  EXPECT_EQ(rounds_in("a|b|c|d|"), Rounds());
}

TEST(LayerRounds, ModulesThatAreMadeInTheLoopAreNoLayers) {
  EXPECT_EQ(rounds_in("aXbXcXdX"), Rounds());
  EXPECT_EQ(rounds_in("abcdefgh", 2), Rounds());
}

}  // namespace
}  // namespace vramtrace
