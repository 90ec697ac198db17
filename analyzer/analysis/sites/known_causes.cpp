#include "analyzer/analysis/sites/known_causes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analyzer/analysis/sites/opaque_pools.h"
#include "analyzer/symbols/globs.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KnownCause, id, files, modules, api, pool,
                                                functions, applies_to, cause, advice, most_blocks)

namespace {

const std::vector<KnownCause>& known_causes() {
  static const std::vector<KnownCause> causes = nlohmann::json::parse(
#include "known_causes.json.inc"
  );
  return causes;
}

std::string kind_of_block(const Pool& pool) {
  if (!pool.object.empty()) return pool.object;
  if (pool.layer == field::Layer::LAYER_DRIVER) return "driver";
  return pool.kind == field::MemoryKind::MEMORY_HOST ? "pinned pool" : "pool";
}

bool identifies(const KnownCause& cause, const Frame& frame) {
  if (cause.api.empty() && any_matches(cause.modules, frame.module)) return true;
  const bool by_name = any_matches(cause.functions, frame.function);
  if (cause.files.empty()) return by_name;
  return (by_name || cause.functions.empty()) && any_matches(cause.files, frame.file);
}

// A framework may also call the user's code, whose handles are not the framework's.
bool is_under_users_code(const KnownCause& cause, const CallStack& stack) {
  const auto first = std::ranges::find_if(stack.frames, [&](const Frame& frame) {
    return identifies(cause, frame) || ownership_of(frame) <= Ownership::kUserWithoutLines;
  });
  return first != stack.frames.end() && identifies(cause, *first);
}

}  // namespace

const KnownCause* likely_cause_of(const CallStack& stack, const Pool& pool) {
  const std::string what = kind_of_block(pool);
  for (const KnownCause& cause : known_causes()) {
    if (cause.applies_to != what || cause.api != pool.source) continue;
    if (cause.modules.empty()) return &cause;
    for (const Frame& frame : stack.frames) {
      if (any_matches(cause.modules, frame.module)) return &cause;
    }
  }
  return nullptr;
}

const KnownCause* known_cause_of(const CallStack& stack, const Pool& pool) {
  const std::string what = kind_of_block(pool);
  std::vector<Frame> telling;
  std::ranges::copy_if(stack.frames, std::back_inserter(telling), [](const Frame& frame) {
    return remembered(frame, [](const Frame& each) {
      return std::ranges::any_of(known_causes(),
                                 [&](auto& cause) { return identifies(cause, each); });
    });
  });
  const bool is_of_library = !telling.empty() && is_inside_nvidia_library(stack);
  // Some of PyTorch's allocators take each tensor straight from the driver.
  const bool may_be_tensor = what == "driver" && !is_of_library;
  for (const KnownCause& cause : known_causes()) {
    const bool applies =
        cause.applies_to == what || cause.applies_to == "any" ||
        (cause.applies_to == "pool" && may_be_tensor) ||
        (cause.applies_to == "library" && is_of_library && is_under_users_code(cause, stack));
    if (!applies) continue;
    for (const Frame& frame : telling) {
      if (identifies(cause, frame)) return &cause;
    }
  }
  return what == "driver" || what == "event" ? opaque_pool_of(stack, pool.kind) : nullptr;
}

}  // namespace vramtrace
