// The out-of-memory failures of the text report.
#include <ranges>

#include "analyzer/reports/holder_text.h"

namespace vramtrace {
namespace {

class OutOfMemoryText : TextPage {
 public:
  using TextPage::TextPage;

  std::string render() {
    const auto& failures = report_.out_of_memory;
    for (const OutOfMemory& failure : first_of(failures, detail_.failures)) {
      if (!report_.view.shows(failure.run)) continue;
      if (&failure != report_.leading_failure()) {
        line("");
        line("ALSO  {}", out_of_memory_heading(failure));
      }
      write(failure);
    }
    if (failures.size() > detail_.failures) {
      line("");
      line("{} {} out of memory{}.", failures.size() - detail_.failures,
           detail_.failures > 0 ? "more ran" : "ran",
           std::ranges::all_of(failures, &OutOfMemory::size_is_suspect)
               ? ", perhaps only on the simulator"
               : "");
      const auto starved = std::ranges::find_if(
          failures | std::views::drop(detail_.failures), [](const OutOfMemory& each) {
            return each.run && !each.size_is_suspect() &&
                   each.conclusion == OutOfMemory::Conclusion::kLeftovers;
          });
      if (starved != failures.end())
        line("  {} would have fitted without what earlier {}s left.", starved->victim()->name(),
             noun(*starved));
    }
    return text_;
  }

  std::string render(const OutOfMemory& failure) {
    line("{}", out_of_memory_heading(failure));
    write(failure);
    return text_;
  }

 private:
  void write(const OutOfMemory& failure) {
    write_request(failure);
    if (failure.size_is_suspect()) {
      line(
          "  That size may come from a kernel that did not run: the simulator computes no counts,");
      return line("  so a shape that depends on data, as a boolean mask's does, is arbitrary.");
    }
    write_split(failure);
    write_conclusion(failure);
    write_largest(failure);
    write_reproduction(failure);
  }

  static std::string_view noun(const OutOfMemory& failure) {
    if (!failure.run || !failure.run->recorded->test) return "run";
    return failure.run->recorded->is_cell() ? "cell" : "test";
  }

  void part(uint64_t bytes, std::string_view what) {
    if (bytes > 0) line("  {:>12}  {}", size_text(bytes), what);
  }

  void write_request(const OutOfMemory& failure) {
    line("  It asked for {} at {}", size_text(failure.request.bytes), site_text(*failure.origin));
    const std::vector<std::string> callers = callers_of(*failure.origin);
    for (const std::string& caller : first_of(callers, 2)) line("    called from {}", caller);
  }

  void write_split(const OutOfMemory& failure) {
    const AllocationFailure& request = failure.request;
    line("  GPU {} has {}:", request.pool->device, size_text(failure.total_bytes));
    part(failure.this_run_bytes, fmt::format("this {}", noun(failure)));
    part(failure.earlier_runs_bytes, fmt::format("left by earlier {}s", noun(failure)));
    const auto largest = first_of(failure.leftovers, 3);
    for (const auto& [run, amount] : largest) {
      line("{:18}{} by {}", "", size_text(amount.bytes), run_text(*run));
    }
    if (failure.leftovers.size() > largest.size()) {
      line("{:18}the rest by {} more", "", number_text(failure.leftovers.size() - largest.size()));
    }
    part(failure.baseline_bytes, request.fixtures.empty()
                                     ? fmt::format("made outside any {}", noun(failure))
                                     : "its shared fixtures, and made outside any test");
    part(failure.pool_free_bytes,
         failure.largest_gap_bytes == 0
             ? "free inside the pool"
             : "free inside the pool, largest gap " + size_text(failure.largest_gap_bytes));
    for (const auto& [image, bytes] : failure.other_processes) {
      part(bytes, fmt::format("process {}{}", image->pid,
                              image->rank ? fmt::format(", rank {}", *image->rank) : ""));
    }
    if (failure.overhead_bytes < 0) {
      line("  less {} that is not on the device",
           size_text(-static_cast<uint64_t>(failure.overhead_bytes)));
    } else {
      part(failure.overhead_bytes, request.free_bytes
                                       ? "contexts, modules and untraced processes"
                                       : "free or overhead: the driver could not be asked");
    }
    part(failure.free_bytes, "free");
  }

  void write_conclusion(const OutOfMemory& failure) {
    using Conclusion = OutOfMemory::Conclusion;
    switch (failure.conclusion) {
      case Conclusion::kLeftovers: return line("  Without the leftovers it would have fitted.");
      case Conclusion::kFragmentation: return write_fragmentation(failure);
      case Conclusion::kOtherProcesses:
        return line(
            "  Without the other processes it would have fitted. Run fewer at once on this GPU.");
      case Conclusion::kLimit:
        line(
            "  The GPU had room, so a limit refused it, such as set_per_process_memory_fraction()");
        return line(
            "  or a pool's largest size. Or another process had the memory a moment before.");
      case Conclusion::kTooLarge:
        return line(
            "  It is too large by itself: it would not have fitted even {}.",
            failure.run ? fmt::format("as the only {}", noun(failure)) : "with nothing left over");
    }
  }

  void write_fragmentation(const OutOfMemory& failure) {
    if (failure.pins.empty()) {
      line("  There was room, but a pool kept it in reserve. Return it before this request, as");
      return line("  torch.cuda.empty_cache() or cudaMemPoolTrimTo() does.");
    }
    line("  Fragmentation: there was room, but not in one piece. These blocks pin the segments:");
    for (const OutOfMemory::Share& pin : first_of(failure.pins, detail_.items + 1)) {
      line("    {} pinning {} free, made {}", amount_text(*pin.origin->site, pin.amount),
           size_text(pin.pinned_bytes), pin.run ? "in " + run_text(*pin.run) : "outside any run");
      line("      made at      {}", site_text(*pin.origin));
      write_facts(holder_facts(pin.holdings, detail_), "      ");
    }
    line("  Release them, or make them before the large blocks. In PyTorch,");
    line("  PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True avoids most of this.");
  }

  void write_largest(const OutOfMemory& failure) {
    if (failure.conclusion <= OutOfMemory::Conclusion::kFragmentation) return;
    for (const OutOfMemory::Share& share :
         first_of(failure.largest, std::min<size_t>(detail_.items, 3))) {
      line("    {} in use, made at {}", size_text(share.amount.bytes), site_text(*share.origin));
      write_facts(holder_facts(share.holdings, detail_), "      ");
    }
  }

  void write_reproduction(const OutOfMemory& failure) {
    if (!failure.run || !failure.victim()->recorded->test || failure.victim()->recorded->is_cell())
      return;
    const auto& tests = failure.reproduced_by;
    if (tests.size() == 1) return line("  To reproduce it, run {} alone.", tests.front()->name());
    const size_t most = report_.view.all ? SIZE_MAX : std::clamp<size_t>(2 * detail_.items, 4, 8);
    line("  To reproduce it, run these in one process, in this order:");
    for (const Run* test : first_of(tests, tests.size() > most ? most - 2 : most)) {
      line("    {}", test->name());
    }
    if (tests.size() > most) {
      line("    {} more", number_text(tests.size() - most + 1));
      line("    {}", tests.back()->name());
    }
  }
};

}  // namespace

std::string out_of_memory_text(const Report& report, const OutOfMemory& failure) {
  return OutOfMemoryText(report).render(failure);
}

std::string out_of_memory_text(const Report& report, const Detail& detail) {
  return OutOfMemoryText(report, detail).render();
}

}  // namespace vramtrace
