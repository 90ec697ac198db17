// A kind of program whose health is known by construction.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

// A macro, so that each use is a site of its own.
#define NEW(bytes) keep(cudaMalloc(&newest, static_cast<size_t>(bytes)))

inline void* newest;
inline std::map<void*, int> live;  // with their order, for the clean-up
inline int runs;
inline std::mt19937 source;

inline void* keep(cudaError_t) {
  static int made = 0;
  live[newest] = ++made;
  return newest;
}

inline void release(void* block) {
  if (live.erase(block) != 0) cudaFree(block);
}

using Blocks = std::deque<void*>;

inline void trim(Blocks& blocks, size_t most = 0) {
  for (; blocks.size() > most; blocks.pop_front()) release(blocks.front());
}

// The standard distributions differ between libraries, and these do not.
inline double uniform(double low = 0, double high = 1) {
  return low + (high - low) * (static_cast<double>(source()) + 0.5) / 4294967296.0;
}
inline int between(int low, int high) {
  return low + static_cast<int>(source() % (high - low + 1));
}
inline bool chance(double probability) { return uniform() < probability; }
inline double exponential(double mean) { return -mean * std::log(uniform()); }
inline int zipf(int keys) { return static_cast<int>(std::pow(keys, uniform())); }
// That share of the runs, and at least 2.
inline int share(double low, double high) {
  return std::max(2, static_cast<int>(runs * uniform(low, high)));
}

// Is called for each run, from 1.
using Step = std::function<void(int run)>;

struct Kind {
  bool leaks;
  Step (*make)();
};

using Kinds = std::map<std::string, Kind>;

Kinds tuning_kinds();
Kinds application_kinds();
Kinds pipeline_kinds();
Kinds service_kinds();
Kinds held_out_kinds();
