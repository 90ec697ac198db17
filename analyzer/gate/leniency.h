// Findings that only warn, whatever --fail-on says, because the user is probably not at fault.
#pragma once

#include <algorithm>
#include <string_view>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

// What a notebook collects under a name of its own, or shows and is small. Nobody means to keep
// graphs.
inline bool is_result_of_cells(const Finding& finding) {
  constexpr uint64_t kMuchToShow = 1 << 20;
  const Run* run = finding.blocks().front().run;
  while (run->recorded->inferred && run->parent) run = run->parent;
  if (!run->recorded->is_cell() || finding.verdict > Verdict::kUndecided ||
      finding.caused_out_of_memory)
    return false;
  const bool is_in_graphs = std::ranges::any_of(finding.holdings, [](const Holding& each) {
    return each.how.find("autograd graph") != each.how.npos;
  });
  return finding.retainers && std::ranges::all_of(*finding.retainers, [&](const Retainer& each) {
           if (each.kind == Retainer::Kind::RETAINER_CELL_OUTPUT)
             return finding.amount.bytes < kMuchToShow;
           return each.kind <= Retainer::Kind::RETAINER_COLLECTION &&
                  !(each.has_graph && (each.is_scalar || is_in_graphs)) &&
                  each.name.starts_with("__main__.") && each.name.find("._") == each.name.npos;
         });
}

// Empty for a finding that may fail.
inline std::string_view reason_to_only_warn(const Finding& finding) {
  if (finding.aftermath && !finding.caused_out_of_memory) {
    return finding.blocks().front().run->recorded->ran_out_of_memory
               ? "The test was cut short by running out of memory, so what it left only warns."
               : "A traceback keeps its frames' locals. It goes with the failure, so this only "
                 "warns.";
  }
  if (finding.verdict == Verdict::kLeftBehind && !finding.caused_out_of_memory &&
      finding.blocks().front().run->recorded->is_cell())
    return "A cell's last value stays in Out. To keep it out, end the line with a semicolon.";
  if (is_result_of_cells(finding))
    return "A notebook is meant to keep its results, so this only warns. Move those that need no "
           "GPU "
           "to\nthe host, or drop them.";
  if (finding.are_all(Abandonment::kByRoutineReset))
    return "Only a device reset releases it. The program resets after each run, so this only "
           "warns.";
  const bool piles_up = finding.verdict <= Verdict::kGrowing;
  if (finding.site().inside_nvidia_library && (finding.site().is_object() || !piles_up)) {
    return "One of NVIDIA's libraries made this for itself, so it only warns. Check that its "
           "handles\nand plans are destroyed.";
  }
  if (finding.site().is_object() && finding.verdict == Verdict::kLeftBehind)
    return "These were never destroyed. They go with the process, so this only warns.";
  const auto all_at_exit = [&](auto test) {
    return std::ranges::all_of(finding.blocks(), [&](const Survivor& each) {
      return each.run->recorded->is_exit() && test(each);
    });
  };
  if (!finding.caused_out_of_memory && finding.verdict <= Verdict::kUndecided) {
    if (all_at_exit([](auto& each) { return each.retainers != nullptr; }))
      return "A global points to it, so it may be meant to last as long as the process. It only "
             "warns.";
    if (all_at_exit([](auto& each) { return each.origin->is_made_by_library; }))
      return "A library made it, and may keep it for as long as the process lasts. It only warns.";
    if (all_at_exit([](auto& each) { return each.block.image->exit_status != 0; }))
      return "The program failed, and so may have skipped its clean-up. It only warns.";
  }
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
