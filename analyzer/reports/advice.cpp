// What the user can do about a finding: by what holds it, where that is known.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "analyzer/gate/leniency.h"
#include "analyzer/reports/holder_text.h"
#include "analyzer/reports/wording.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {
namespace {

using Kind = Retainer::Kind;

// "Job.size" for "jobs.Job.size", and "plan" for "engine.plan".
std::string_view as_called(std::string_view name) {
  const size_t last = name.rfind('.'), start = name.substr(0, last).rfind('.') + 1;
  return name.substr(isupper(static_cast<unsigned char>(name[start])) ? start : last + 1);
}

bool is_nameless(const Retainer& retainer) {
  return retainer.name.starts_with('<') && retainer.kind <= Kind::RETAINER_COLLECTION;
}

std::string advice_on_graph(const Retainer& retainer, const Finding& finding) {
  std::vector<std::string_view> names;
  for (const Holding* way : ways_to_graph(retainer, finding)) names.push_back(way->path);
  if (names.empty()) names = {retainer.name};
  if (finding.verdict == Verdict::kFreedLate)
    return fmt::format(
        "{} kept the graph of every run. Unless backward() needs that, use .detach().",
        names.front());
  if (std::ranges::any_of(finding.holdings, [](auto& each) {
        return each.path.ends_with(".grad") && each.how.ends_with("graph");
      }))
    return "Each gradient keeps the graph of every run, as after backward(create_graph=True). "
           "Set\nthe gradients to None in each run, or use torch.autograd.grad().";
  return fmt::format("{} {} the graph of every run. Build {} from {}.", fmt::join(names, " and "),
                     names.size() > 1 ? "keep" : "keeps", names.size() > 1 ? "them" : "it",
                     retainer.is_scalar ? ".item() or .detach()" : ".detach()");
}

std::string advice_on(const Retainer& retainer, const Finding& finding) {
  const std::string& name = retainer.name;
  const RecordedRun& run = *finding.blocks().front().run->recorded;
  const bool is_repeated = finding.series->kind == Series::Kind::kRepetitions;
  const char* end = is_repeated ? "run" : run.is_cell() ? "cell" : "test";
  if (retainer.most_entries > 0 && finding.verdict == Verdict::kLeak) {
    return retainer.has_graph
               ? fmt::format(
                     "Each entry of {} keeps the graphs of all earlier ones. Store its .detach().",
                     name)
               : fmt::format(
                     "{} is bounded, but one of its entries keeps growing. Bound or clear that.",
                     name);
  }
  if (name.find(".pytestmark[") != name.npos)
    return "pytest keeps a test's parameters until it exits. Pass a class or a function, and make "
           "the\nobject inside the test.";
  if (is_nameless(retainer))
    return "No name of yours leads to it. C++ code holds it, perhaps in a cycle that the collector "
           "cannot\nsee. Call the clean-up of the library that made it, if there is one.";
  if (run.inferred && finding.verdict == Verdict::kFreedLate && !retainer.has_graph &&
      retainer.kind <= Kind::RETAINER_COLLECTION)
    return fmt::format(
        "{} needs room for all of them at once. If that is too much, {}.", name,
        is_installed(retainer.file) ? "pass less at a time" : "move each to the host first");
  switch (retainer.kind) {
    case Kind::RETAINER_GARBAGE:
      return "Only the garbage collector frees it. Break the cycle, or call gc.collect() between "
             "runs.";
    case Kind::RETAINER_FAILURE:
      if (!finding.blocks().front().run->has_failed())
        return "A skip is an exception too, and its traceback keeps the test's locals. Skip before "
               "allocating.";
      if (!run.is_cell())
        return "The failure's traceback keeps its frames' locals. Mend or skip that test.";
      return "The failure's traceback keeps its frames' locals. Catch the error, or restart the "
             "kernel\nor the session.";
    case Kind::RETAINER_STATIC:
      return fmt::format("Make {} release it before the {} ends.{}", name,
                         run.name.ends_with(".SetUpTestSuite") ? "suite" : end,
                         finding.verdict == Verdict::kLeftBehind
                             ? " If it is made once and meant to stay, make "
                               "it a\nstatic of the function that creates it."
                             : "");
    case Kind::RETAINER_SHARING:
      return "It was sent to another process, and waits for that to drop it. Once it has, "
             "call\ntorch.cuda.ipc_collect() in the sender.";
    case Kind::RETAINER_CELL_OUTPUT:
      return "Out keeps each cell's last value. To keep it out, end the line with a semicolon.";
    case Kind::RETAINER_FUNCTION_CACHE:
      return fmt::format(
          "Give {0} a maxsize{1}, or call {0}.cache_clear() before the {2} ends.", as_called(name),
          retainer.remark.ends_with("keys") ? " or a key that holds no GPU memory" : "", end);
    case Kind::RETAINER_COLLECTION:
      if (name.ends_with("_hooks") && name.find("._") != name.npos)
        return fmt::format(
            "Each {} registers one more hook. Keep the handle that register_..._hook returns, and "
            "call its\n.remove() before the {} ends.",
            end, end);
      if (name == "atexit's handlers")
        return fmt::format(
            "Each {0} registers one more. Call atexit.unregister() before the {0} ends.", end);
      if (!finding.holdings.empty() && std::ranges::all_of(finding.holdings, [](auto& each) {
            return each.path.ends_with(".grad");
          }))
        return fmt::format(
            "The tensors in {} keep their gradients. Set each one's .grad to None once it is used.",
            name);
      if (retainer.is_scalar)
        return fmt::format(
            "Put the number into {}, with .item(), and not the tensor with its graph.", name);
      return fmt::format(
          "Remove the entries from {} before the {} ends, or bound it.{}", name, end,
          retainer.has_graph
              ? "\nTo keep the values, store .detach().cpu(), which also drops their graphs."
              : "");
    default:
      if (retainer.has_graph && (is_repeated || run.is_cell()))
        return advice_on_graph(retainer, finding);
      return fmt::format("Make {} let go of it before the {} ends.", name, end);
  }
}

std::string advice_by_verdict(const Finding& finding) {
  const bool python = finding.origin->user_frame.python;
  switch (finding.verdict) {
    case Verdict::kLeak:
      if (python)
        return "Something keeps a reference to what this line makes. Drop it before the run ends.";
      return finding.site_never_frees
                 ? "Nothing releases what this line allocates. Release it before the run ends."
                 : "These blocks pile up. Release each before its run ends.";
    case Verdict::kGrowing:
      return "Each run replaces this block with a larger one. Bound it, or reset it between runs.";
    case Verdict::kLeftBehind:
      if (const RecordedRun& run = *finding.blocks().front().run->recorded;
          run.whole_process || run.is_benchmark)
        return run.whole_process ? "Free it before the program ends."
                                 : "Free it before the benchmark's function returns.";
      if (finding.blocks().front().run->name().ends_with(".SetUpTestSuite"))
        return "Free it in the suite's TearDownTestSuite.";
      if (finding.are_all(Abandonment::kNeverFreed) || finding.are_all(Abandonment::kByReset))
        return "Free it before the test ends.";
      return "Release it before the test ends. If it is made once and meant to stay, repeat the\n"
             "tests four times in one process: it then shows as one-time, and a real leak as a "
             "leak.";
    case Verdict::kUndecided:
      return "There are too few runs to tell warm-up from a leak. Record more: at least four, and\n"
             "enough for this site to stay quiet through the last two.";
    case Verdict::kFreedLate:
      return python ? "It was freed after its run had ended: by later code, or by the garbage "
                      "collector\n"
                      "if it was in a cycle. Until then it takes room from later runs."
                    : "It was freed after its run had ended. Until then it takes room from later "
                      "runs.";
    default: return "";
  }
}

}  // namespace

std::string advice_for(const Finding& finding) {
  if (finding.site().explanation) return finding.site().explanation->advice;
  if (const std::string_view reason = reason_to_only_warn(finding); !reason.empty()) {
    return finding.verdict <= Verdict::kUndecided ? std::string(reason) : "";
  }
  if (finding.site().is_object() && finding.verdict == Verdict::kLeak) {
    return fmt::format(
        "Each {} holds device memory that no allocation shows. Release it, or reuse one.",
        finding.site().object);
  }
  const bool is_about_holders = finding.verdict == Verdict::kLeak ||
                                finding.verdict == Verdict::kLeftBehind ||
                                finding.verdict == Verdict::kFreedLate;
  if (!finding.retainers ||
      (!is_about_holders && finding.retainers->front().kind != Kind::RETAINER_SHARING))
    return advice_by_verdict(finding);
  std::string advice;
  const Retainers guilty = retainers_to_change(finding);
  for (const Retainer& each : guilty | std::views::take(3)) {
    const std::string part = advice_on(each, finding);
    if (advice.find(part) == std::string::npos) advice += (advice.empty() ? "" : "\n") + part;
  }
  return advice + (guilty.size() > 1 && finding.verdict != Verdict::kFreedLate &&
                           !std::ranges::all_of(*finding.retainers, is_nameless)
                       ? "\nIt stays until all of them have let go."
                       : "");
}

}  // namespace vramtrace
