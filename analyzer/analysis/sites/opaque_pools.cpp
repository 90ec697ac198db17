#include "analyzer/analysis/sites/opaque_pools.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analyzer/symbols/globs.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {
namespace {

struct OpaquePool {
  explicit OpaquePool(const nlohmann::json& entry)
      : functions(entry.value("functions", Globs())),
        files(entry.value("files", Globs())),
        in_modules(entry.value("in_modules", Globs{"*"})),
        stripped_callers(entry.value("stripped_callers", Globs())),
        unless(entry.value("unless", Globs())) {
    cause.id = entry.at("id");
    cause.cause = entry.at("name").get<std::string>() + " hides the blocks inside it.";
    cause.advice = fmt::format("To see them, {}.", entry.at("cure").get<std::string>());
    cause.is_opaque_pool = cause.is_gap = true;
    pinned_cause = cause;
    pinned_cause.is_gap = entry.value("is_pinned", false);
    if (!pinned_cause.is_gap)
      pinned_cause.advice = "This is its pinned memory, which can stay pooled under any setting.";
  }

  [[nodiscard]] bool owns(const Frame& frame) const {
    return any_matches(in_modules, frame.module) &&
           (any_matches(functions, frame.function) || any_matches(files, frame.file));
  }

  [[nodiscard]] bool may_own(const Frame& frame) const {
    return frame.function.empty() && any_matches(stripped_callers, frame.module);
  }

  [[nodiscard]] bool made(const CallStack& stack) const {
    if (std::ranges::any_of(stack.frames, [&](const Frame& frame) { return owns(frame); })) {
      return true;
    }
    const Frame* caller = caller_of_cuda(stack);
    return caller && may_own(*caller) && std::ranges::none_of(stack.frames, [&](const auto& frame) {
             return any_matches(unless, frame.function);
           });
  }

  Globs functions;         // a frame in one of these identifies it,
  Globs files;             // or one from these, which is all that inlined code may have,
  Globs in_modules;        // if it is in such a module
  Globs stripped_callers;  // so does a call to CUDA from a nameless function of these modules,
  Globs unless;            // except through these functions
  KnownCause cause{};
  KnownCause pinned_cause{};
};

const std::vector<OpaquePool>& opaque_pools() {
  static const nlohmann::json entries = nlohmann::json::parse(
#include "opaque_pools.json.inc"
  );
  static const std::vector<OpaquePool> pools(entries.begin(), entries.end());
  return pools;
}

bool hints_at_a_pool(const Frame& frame) {
  return remembered(frame, [](const Frame& each) {
    return std::ranges::any_of(opaque_pools(),
                               [&](auto& pool) { return pool.owns(each) || pool.may_own(each); });
  });
}

}  // namespace

const KnownCause* opaque_pool_of(const CallStack& stack, field::MemoryKind kind) {
  if (std::ranges::none_of(stack.frames, hints_at_a_pool)) return nullptr;
  for (const OpaquePool& pool : opaque_pools()) {
    if (!pool.made(stack)) continue;
    return kind == field::MemoryKind::MEMORY_HOST ? &pool.pinned_cause : &pool.cause;
  }
  return nullptr;
}

// Asked once for each address, to spare most traces a look at each allocation.
bool may_have_opaque_pool(const Trace& trace, Symbolizer& symbolizer) {
  return std::ranges::any_of(distinct_native_frames(trace), [&](const NativeFrame& native) {
    const Stack alone{.native = {native}};
    return std::ranges::any_of(call_stack(&alone, nullptr, symbolizer).frames, hints_at_a_pool);
  });
}

}  // namespace vramtrace
