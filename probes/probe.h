// What the programs that `vramtrace doctor` runs have in common.
//
// Each allocation path is three runs (before, acquire, release) and one line of output:
//   name <tab> CUDA's error <tab> device|host|object <tab> amount expected <tab> the driver's
//   figure
// A line that starts with "? " answers a question that NVIDIA's documents leave open. With the
// argument `late`, a probe only makes a block that a static destructor frees, and prints the
// result.
#pragma once

#include <vramtrace.h>

#include <cstddef>
#include <cstdio>
#include <functional>
#include <string>

inline constexpr size_t kSize = 8 << 20;

// Returns from a step with the first error.
#define TRY(call) \
  if (const int error = (call)) return error

class Probe {
 public:
  using Step = std::function<int()>;

  explicit Probe(size_t (*free_bytes)()) : free_bytes_(free_bytes) {}

  // `expected` is read after `acquire`, which may set it.
  void path(const std::string& name, const char* kind, const size_t& expected, const Step& acquire,
            const Step& release) const {
    in_run(name, [] { return 0; });
    const size_t free_before = free_bytes_();
    int error = in_run(name, acquire);
    const auto taken = static_cast<long long>(free_before - free_bytes_());
    error = in_run(name, [&] { return error != 0 ? error : release(); });
    printf("%s\t%d\t%s\t%zu\t%lld\n", name.c_str(), error, kind, expected, taken);
    fflush(stdout);
  }

 private:
  static int in_run(const std::string& name, const Step& step) {
    const vramtrace::Run run(name.c_str());
    return step();
  }

  size_t (*free_bytes_)();
};
