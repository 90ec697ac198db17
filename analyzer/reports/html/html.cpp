// One page that needs nothing else. The build joins page/ and the chart library into its template.
#include <map>

#include "analyzer/reports/formats.h"
#include "analyzer/reports/html/page_data.h"
#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

constexpr char kTemplate[] =
#include "page.html.inc"
    ;

std::string replaced(std::string_view text, const std::map<char, std::string_view>& escapes) {
  std::string result;
  for (const char& letter : text) {
    result += escapes.contains(letter) ? escapes.at(letter) : std::string_view(&letter, 1);
  }
  return result;
}

std::string as_html(std::string_view text) {
  return replaced(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}});
}

std::string command_text(const Report& report) {
  const Trace& trace = report.trace;
  const std::vector<std::string> command = !trace.recordings.empty()
                                               ? trace.recordings.front().arguments
                                           : !trace.images.empty() ? trace.images.front()->arguments
                                                                   : std::vector<std::string>();
  return printable(fmt::format("{}", fmt::join(command, " ")).substr(0, 300));
}

}  // namespace

std::string render_html(const Report& report) {
  const std::string headline = headline_text(report);
  const std::map<std::string_view, std::string> fields = {
      {"result", std::string(name_of(report.result))},
      {"label", std::string(label_of(report))},
      {"headline", as_html(printable(headline.substr(headline.find("  ") + 2)))},
      {"command", as_html(command_text(report))},
      {"coverage", as_html(printable(coverage_text(report)))},
      {"text", as_html(render_text(report))},
      {"data", replaced(page_data(report), {{'<', "\\u003c"}})}};

  // In one pass, so that what is filled in is never taken for a field.
  std::string page;
  std::string_view rest(kTemplate, sizeof kTemplate - 1);
  for (size_t start = 0; (start = rest.find("{{")) != std::string_view::npos;) {
    const std::string_view name = rest.substr(start + 2, rest.find("}}", start) - start - 2);
    const bool is_field = fields.contains(name);
    page += rest.substr(0, is_field ? start : start + 1);
    if (is_field) page += fields.at(name);
    rest.remove_prefix(is_field ? start + name.size() + 4 : start + 1);
  }
  return page += rest;
}

}  // namespace vramtrace
