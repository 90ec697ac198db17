#include "analyzer/analysis/stray_contexts.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/peers.h"
#include "analyzer/index/ranks.h"
#include "analyzer/util/names.h"
#include "analyzer/util/quantities.h"

namespace vramtrace {
namespace {

using Gpu = StrayContextFinder::Gpu;

std::optional<Gpu> gpu_of(const ProcessImage& image, uint32_t ordinal) {
  const auto device = image.definitions.devices.find(ordinal);
  if (device == image.definitions.devices.end() || device->second.uuid.empty()) return std::nullopt;
  return Gpu(image.clock, device->second.uuid);
}

bool is_context(const Pool& pool) { return pool.object == "context"; }

bool is_working_memory(const Pool& pool) {
  return pool.kind == field::MemoryKind::MEMORY_DEVICE && !pool.is_static;
}

std::optional<uint64_t> measured_on(const Totals& totals, uint32_t device) {
  std::optional<uint64_t> bytes;
  for (const Measurement& each : totals.measurements) {
    if (each.use.device == device && !each.device_wide) bytes = each.measured_bytes;
  }
  return bytes;
}

std::string stray_site_text(const Frame& frame) {
  if (!frame.file.empty()) return fmt::format("{}:{}", base_name(frame.file), frame.line);
  if (frame.module.empty()) return "an unknown line";
  return fmt::format("{}+{:#x}", base_name(frame.module), frame.address);
}

}  // namespace

std::optional<Gpu> StrayContextFinder::GpuUse::home() const {
  if (allocations.empty()) return std::nullopt;
  return std::ranges::max_element(allocations, {}, [](auto& each) { return each.second; })->first;
}

StrayContextFinder::StrayContextFinder(const Trace& trace) {
  for (const auto& image : trace.images) {
    const ProcessImage* member = member_of(*image);
    if (!member) continue;
    GpuUse& use = uses_.try_emplace(member->number, GpuUse{member}).first->second;
    for (const auto& [id, pool] : image->definitions.pools) {
      const std::optional<Gpu> gpu = gpu_of(*image, pool.device);
      if (gpu && (is_context(pool) || is_working_memory(pool))) use.touched.insert(*gpu);
      if (gpu && is_working_memory(pool)) use.allocations[*gpu] = 0;
    }
    any_touches_several_ |= use.touched.size() > 1;
  }
}

void StrayContextFinder::allocated(const Event& event, bool) {
  const ProcessImage* member = member_of(*event.image);
  const std::optional<Gpu> gpu = gpu_of(*event.image, event.pool->device);
  if (!member || !gpu) return;
  GpuUse& use = uses_[member->number];
  if (is_working_memory(*event.pool)) ++use.allocations[*gpu];
  if (is_context(*event.pool))
    use.contexts.try_emplace({event.image->number, event.pool->device}, *gpu, event);
}

std::vector<StrayContext> StrayContextFinder::find(const std::vector<Totals>& totals,
                                                   SiteTable& sites) const {
  std::map<Gpu, const ProcessImage*> owners;
  for (const auto& [number, use] : uses_) {
    if (const std::optional<Gpu> home = use.home()) owners.try_emplace(*home, use.member);
  }

  std::vector<StrayContext> strays;
  for (const auto& [number, use] : uses_) {
    const std::optional<Gpu> home = use.home();
    for (const auto& [place, context] : use.contexts) {
      const auto& [gpu, event] = context;
      if (!home || gpu == *home || !owners.contains(gpu)) continue;
      // A worker that is no rank may run tests on any GPU that it likes.
      if (!use.member->rank && use.allocations.contains(gpu)) continue;
      if (label_of(*owners[gpu]) == label_of(*use.member)) continue;
      const Origin& origin = sites.origin_of({.image = event.image, .pool = event.pool},
                                             event.native_stack, event.python_stack);
      strays.push_back({event.image, place.second, event.thread, &origin, owners[gpu],
                        measured_on(totals[place.first], place.second)});
    }
  }
  return strays;
}

std::vector<std::string> stray_context_warnings(const std::vector<StrayContext>& strays) {
  std::map<size_t, std::vector<const StrayContext*>> by_site;
  for (const StrayContext& stray : strays) by_site[stray.origin->site->number].push_back(&stray);

  std::vector<std::string> warnings;
  for (const auto& [site, group] : by_site) {
    std::vector<const ProcessImage*> makers, owners;
    std::set<uint32_t> devices;
    uint64_t bytes = 0;
    for (const StrayContext* stray : group) {
      makers.push_back(stray->image);
      owners.push_back(stray->owner);
      devices.insert(stray->device);
      bytes += stray->bytes.value_or(0);
    }
    const StrayContext& first = *group.front();
    warnings.push_back(fmt::format(
        "Stray context of {} on GPU {}, which is used by {}{}: made at {} on {}. Choose the "
        "rank's device before that line, on the same thread.",
        labels_text(makers), fmt::join(devices, ", "), labels_text(owners),
        bytes > 0 ? fmt::format(", taking {}", size_text(bytes)) : "",
        stray_site_text(first.origin->user_frame),
        first.thread == first.image->pid ? "the main thread" : "a thread other than the main one"));
  }
  return warnings;
}

}  // namespace vramtrace
