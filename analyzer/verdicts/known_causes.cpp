#include "analyzer/verdicts/known_causes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analyzer/verdicts/opaque_pools.h"

namespace vramtrace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KnownCause, id, functions, applies_to, cause, advice,
                                   most_blocks)

const KnownCause* known_cause_of(const CallStack& stack, const Pool& pool) {
  static const std::vector<KnownCause> causes = nlohmann::json::parse(
#include "known_causes.json.inc"
  );
  const std::string what = !pool.object.empty()                       ? pool.object
                           : pool.layer == field::Layer::LAYER_DRIVER ? "driver"
                                                                      : "pool";
  for (const KnownCause& cause : causes) {
    if (cause.applies_to != what && cause.applies_to != "any") continue;
    for (const Frame& frame : stack.frames) {
      if (std::ranges::count(cause.functions, frame.function) > 0) return &cause;
    }
  }
  return what == "driver" ? opaque_pool_of(stack, pool.kind) : nullptr;
}

}  // namespace vramtrace
