// Findings that only warn, whatever --fail-on says, because the user is probably not at fault.
#pragma once

#include <algorithm>
#include <string_view>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

// Empty for a finding that may fail.
inline std::string_view reason_to_only_warn(const Finding& finding) {
  if (finding.aftermath && !finding.caused_out_of_memory) {
    return finding.blocks().front().run->recorded->ran_out_of_memory
               ? "The test was cut short by running out of memory, so what it left only warns."
               : "A traceback keeps its frames' locals. It goes with the failure, so this only warns.";
  }
  if (finding.verdict == Verdict::kLeftBehind && !finding.caused_out_of_memory && finding.blocks().front().run->recorded->is_cell())
    return "A cell's last value stays in Out. To keep it out, end the line with a semicolon.";
  const bool piles_up = finding.verdict <= Verdict::kGrowing;
  if (finding.site().inside_nvidia_library && (finding.site().is_object() || !piles_up)) {
    return "One of NVIDIA's libraries made this for itself, so it only warns. Check that its "
           "handles\nand plans are destroyed.";
  }
  if (finding.site().is_object() && finding.verdict == Verdict::kLeftBehind)
    return "These were never destroyed. They go with the process, so this only warns.";
  const auto is_tensor_at_exit = [](const Survivor& each) {
    return each.run->recorded->whole_process && each.block.python_stack != 0 &&
           each.block.pool->layer >= field::Layer::LAYER_FRAMEWORK;
  };
  if (std::ranges::all_of(finding.blocks(), is_tensor_at_exit)) {
    return "Python does not promise to release objects at exit, so this only warns. To judge "
           "tensors,\nuse --runs py:MODULE:FUNCTION.";
  }
  const auto is_unhooked_at_exit = [](const Survivor& each) {
    return each.run->recorded->whole_process && each.origin->stack.frames.empty();
  };
  if (std::ranges::all_of(finding.blocks(), is_unhooked_at_exit)) {
    return "Only CUPTI saw this, and it cannot see what the last destructors free, so it only "
           "warns.";
  }
  return "";
}

}  // namespace vramtrace
