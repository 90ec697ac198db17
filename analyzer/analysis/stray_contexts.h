// Contexts that a rank made on another rank's GPU, where each takes hundreds of megabytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

struct StrayContext {
  const ProcessImage* image;
  uint32_t device;  // as `image` numbers it
  uint32_t thread;
  const Origin* origin;
  const ProcessImage* owner;      // the rank that works on that GPU
  std::optional<uint64_t> bytes;  // all that `image` has there, if the driver said
};

class StrayContextFinder : public LedgerObserver {
 public:
  explicit StrayContextFinder(const Trace& trace);

  // Most ranks touch one GPU, and their allocations need no counting.
  [[nodiscard]] bool wants_allocations() const override { return any_touches_several_; }
  void allocated(const Event& event, bool is_segment) override;

  std::vector<StrayContext> find(const std::vector<Totals>& totals, SiteTable& sites) const;

  // Ordinals differ with CUDA_VISIBLE_DEVICES, so a GPU is its host and its UUID.
  using Gpu = std::pair<size_t, std::string_view>;

 private:
  // What one rank and its helpers did.
  struct GpuUse {
    const ProcessImage* member = nullptr;
    std::set<Gpu> touched;
    std::map<Gpu, uint64_t> allocations;
    std::map<std::pair<size_t, uint32_t>, std::pair<Gpu, Event>> contexts;  // by image and device

    [[nodiscard]] std::optional<Gpu> home() const;  // where it allocates most often
  };

  std::map<size_t, GpuUse> uses_;  // by the member's number
  bool any_touches_several_ = false;
};

// One for each line of code that made some.
std::vector<std::string> stray_context_warnings(const std::vector<StrayContext>& strays);

}  // namespace vramtrace
