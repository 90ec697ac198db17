// Markdown for a GitHub job summary: what fails in a table, and the text report beneath.

#include "analyzer/reports/formats.h"
#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

// More backticks than the text has in a row.
std::string fence_for(std::string_view text, size_t shortest) {
  std::string fence(shortest, '`');
  while (text.find(fence) != text.npos) fence += fence;
  return fence;
}

std::string code(std::string_view text) {
  const std::string shown = printable(text.substr(0, 300));
  return shown.empty() ? "" : fmt::format("{0} {1} {0}", fence_for(shown, 1), shown);
}

// A bar ends a table's cell even inside code, and a backslash before it would undo its escape.
std::string cell(std::string_view text) {
  std::string escaped;
  for (const char letter : code(text)) {
    if (letter == '|') escaped += escaped.ends_with('\\') ? " \\" : "\\";
    escaped += letter;
  }
  return escaped;
}

std::string row_of(const Report& report, const Finding& finding) {
  std::set<std::string_view> names;
  for (const Survivor& each : finding.blocks()) {
    if (!each.suppressed) names.insert(each.run->name());
  }
  const std::string others = names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
  return fmt::format("| {} | {} | {}{} | {} | {} |\n", name_of(finding.verdict),
                     cell(TextPage::short_amount(finding)), cell(*names.begin()), others,
                     cell(TextPage(report).site_text(*finding.origin)),
                     cell(finding.holdings.empty() ? "" : holding_text(finding.holdings.front())));
}

}  // namespace

std::string render_markdown(const Report& report) {
  constexpr size_t kMostRows = 50;  // GitHub drops a summary of more than 1 MiB
  std::vector<std::string> rows;
  for (const Finding* finding : report.problems.all) {
    if (finding->fails) rows.push_back(row_of(report, *finding));
  }
  for (const BudgetResult& each : report.budget_results) {
    if (!each.fails()) continue;
    rows.push_back(fmt::format("| over budget | {} | {} | | |\n",
                               over_budget_text(each, report.budgets), cell(each.run->name())));
  }

  const std::string headline = headline_text(report);
  const std::string_view label = label_of(report);
  std::string page = fmt::format("## vramtrace: {}\n\n{}\n\n", label, code(headline));
  if (!rows.empty()) {
    page +=
        fmt::format("| Verdict | Amount | By | Made at | Held by |\n|---|---|---|---|---|\n{}\n",
                    fmt::join(first_of(rows, kMostRows), ""));
  }
  if (rows.size() > kMostRows) page += fmt::format("And {} more.\n\n", rows.size() - kMostRows);
  const std::string text = render_text(report);
  return page +
         fmt::format("<details{0}><summary>The report</summary>\n\n{1}text\n{2}{1}\n\n</details>\n",
                     rows.empty() && report.result != Result::kPass ? " open" : "",
                     fence_for(text, 3), text);
}

}  // namespace vramtrace
