// The numbers that a trend's verdict is tuned by. `./dev bench verdicts` measures a change to one.
#pragma once

namespace vramtrace::tunables {

// clang-format off
constexpr int    kWarmUpRuns       = 3;     // whose rises prove nothing; fewer in a short series
constexpr int    kFewestRises      = 3;     // after those, for a leak
constexpr double kBrief            = 0.1;   // of the runs: too short to be noise, a leak or a level
constexpr double kSwing            = 1.5;   // the noise is up to this times the root of the blocks
constexpr double kClearOfNoise     = 0.3;   // times the noise is what a climb gains in the last half,
constexpr double kClimbSigmas      = 9;     // with a slope of this many sigmas (a random walk reaches 6),
constexpr double kDoubtSigmas      = 4;     // or of this many to be undecided
constexpr double kQuietGaps        = 2;     // a pause of this many times the longest gap is a stop,
constexpr double kQuietChance      = 0.01;  // if random rises would pause so long this seldom
constexpr double kSlowingSigmas    = 2.3;   // how much earlier than at a steady rate the rises come
constexpr double kStuckAge         = 1.5;   // times the longest life of a freed block
constexpr int    kFewestSizeRises  = 6;     // in the last three quarters, where chance gives 1.4,
constexpr double kEachDoubling     = 1.4;   // or the size is multiplied by this as the runs double
constexpr double kMoreBlocks       = 1.2;   // a rise in number by this factor is no growth in size
constexpr double kWithTemporaries  = 0.25;  // of its growth, in temporaries, is due to the input
constexpr int    kLaterAllocations = 3;     // after a pile's release, show that the work went on
constexpr int    kLongestSweep     = 20;    // passes of a loop that may try ever larger models
constexpr int    kLeakingTests     = 3;     // that leave memory at one site make a leak
// clang-format on

}  // namespace vramtrace::tunables
