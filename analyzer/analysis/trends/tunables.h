// Every number that a trend's verdict depends on. `./dev bench verdicts` measures a change to one.
#pragma once

namespace vramtrace::tunables {

inline constexpr int kWarmUpRuns = 3;  // whose rises prove nothing; fewer in a very short series
inline constexpr int kFewestRises = 3;
inline constexpr int kFewestSizeRises =
    6;  // in the last three quarters; random sizes set 1.4 records
inline constexpr double kEachDoubling =
    1.4;  // or it is multiplied by this each time the runs double
inline constexpr double kEachQuarter = 1.2;  // or, if it is noisy, by this in each quarter of them
inline constexpr double kBrief = 0.1;  // of the runs: too short to be noise, a leak or a level
inline constexpr double kSwing =
    1.5;  // times the root of the live blocks, up to twice the noise seen
inline constexpr double kClearOfNoise = 0.75;  // times the noise, from each quarter to the next
inline constexpr double kQuietGaps = 2;        // a pause this many times the longest may be a stop,
inline constexpr double kQuietChance = 0.01;   // if random rises would pause so long this seldom
inline constexpr double kSlowingSigmas =
    2.3;                                  // how much earlier than at a steady rate the rises are
inline constexpr double kStuckAge = 1.5;  // times the longest life of a freed block
inline constexpr double kWithTemporaries =
    0.25;                                    // of its growth, in them, puts it down to the input
inline constexpr int kLaterAllocations = 3;  // after a pile's release, show that work went on
inline constexpr int kLeakingTests = 3;

}  // namespace vramtrace::tunables
