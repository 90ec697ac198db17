// JUnit XML for Jenkins and GitLab: a test case for each test, and a failure for each culprit.
#include <algorithm>
#include <deque>

#include "analyzer/reports/formats.h"
#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    for (const char letter : printable(line)) {
      const bool special = std::string_view("<>&\"").find(letter) != std::string_view::npos;
      escaped += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    if (line.size() < rest.size()) escaped += '\n';
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  // XML has no way to write these two.
  for (const std::string_view banned : {"\ufffe", "\uffff"}) {
    for (size_t at = 0; (at = escaped.find(banned, at)) != escaped.npos;)
      escaped.replace(at, 3, "\ufffd");
  }
  return escaped;
}

std::string xml_attribute(std::string_view text) { return xml_text(printable(text)); }

class JunitReport {
 public:
  explicit JunitReport(const Report& report) : report_(report) {
    for (const Run& run : report.runs.runs()) {
      if (case_run(&run) == &run) case_of(&run).nanoseconds += run.duration();
    }
    for (const OutOfMemory& failure : report.out_of_memory) add(failure);
    for (const Finding* finding : report.problems.all) add(*finding);
    for (const BudgetResult& result : report.budget_results) add(result);
    for (const Gap& gap : report.notices.gaps) {
      case_of(nullptr).add("error", gap.kind, gap.message, gap.message + "\n");
    }
  }

  [[nodiscard]] std::string render() const {
    std::string body;
    uint64_t nanoseconds = 0;
    for (const Case& each : cases_) {
      nanoseconds += each.nanoseconds;
      body += fmt::format(R"(    <testcase classname="vramtrace" name="{}" time="{:.3f}")",
                          xml_attribute(each.name), static_cast<double>(each.nanoseconds) / 1e9);
      body += each.element.empty()
                  ? "/>\n"
                  : fmt::format(
                        ">\n      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n    </testcase>\n",
                        each.element, xml_attribute(each.type), xml_attribute(each.message),
                        xml_text(each.details));
    }
    const std::string counts =
        fmt::format(R"(name="vramtrace" tests="{}" failures="{}" errors="{}" time="{:.3f}")",
                    cases_.size(), std::ranges::count(cases_, "failure", &Case::element),
                    std::ranges::count(cases_, "error", &Case::element),
                    static_cast<double>(nanoseconds) / 1e9);
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0} "
        "skipped=\"0\">\n{1}"
        "    <system-out>{2}</system-out>\n  </testsuite>\n</testsuites>\n",
        counts, body, xml_text(render_text(report_)));
  }

 private:
  struct Case {
    std::string name;
    uint64_t nanoseconds = 0;
    // GitLab shows only one problem for a case, so later ones join the first's details.
    std::string_view element;
    std::string type;
    std::string message;
    std::string details;

    void add(std::string_view kind, std::string_view its_type, std::string_view its_message,
             const std::string& text) {
      if (element.empty() || (kind == "failure" && element != kind)) {
        std::tie(element, type, message) =
            std::tuple(kind, its_type, its_message.substr(0, its_message.find('\n')));
      }
      details += (details.empty() ? "" : "\n") + text;
    }
  };

  // Runs inside a test belong to its case.
  static const Run* case_run(const Run* run) {
    return run && run->test_around() ? run->test_around() : run;
  }

  // Null for what concerns no one run.
  Case& case_of(const Run* run) {
    const Run* own = case_run(run);
    const bool repeats = own && own->series && own->series->kind == Series::Kind::kRepetitions;
    const std::string name = !own ? "the whole trace" : repeats ? own->series->name : own->name();
    Case*& found = by_name_[name];
    if (!found) found = &cases_.emplace_back(Case{name});
    return *found;
  }

  void add(const Finding& finding) {
    if (!finding.fails && !finding.leaves_doubt) return;
    std::set<Case*> culprits;
    for (const Survivor& each : finding.blocks()) {
      const bool by_another = each.between_runs && each.run->recorded->test;
      if (!each.suppressed) culprits.insert(&case_of(by_another ? nullptr : each.run));
    }
    const std::string text = finding_text(report_, finding);
    for (Case* culprit : culprits)
      culprit->add(finding.fails ? "failure" : "error", name_of(finding.verdict), text, text);
  }

  // The victim fails only if no finding takes the blame.
  void add(const OutOfMemory& failure) {
    const bool blamed = std::ranges::any_of(report_.findings, [&](const Finding& finding) {
      return finding.fails && std::ranges::count(failure.culprits, finding.id) > 0;
    });
    if (blamed || report_.result != Result::kFail) return;
    const std::string text = out_of_memory_text(report_, failure);
    case_of(failure.run).add("failure", "out-of-memory", text, text);
  }

  void add(const BudgetResult& result) {
    if (!result.fails()) return;
    const std::string text = over_budget_text(result, report_.budgets);
    case_of(result.run).add("failure", "over-budget", text, text + "\n");
  }

  const Report& report_;
  std::deque<Case> cases_;
  std::map<std::string, Case*> by_name_;
};

}  // namespace

std::string render_junit(const Report& report) { return JunitReport(report).render(); }

}  // namespace vramtrace
