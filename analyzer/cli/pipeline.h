// From a trace to a report.
#pragma once

#include "analyzer/formats/open.h"
#include "analyzer/gate/report.h"

namespace vramtrace {

struct ReportOptions {
  RunChoice runs;
  AnalysisOptions analysis;
  Policy policy;
  ViewOptions view;
};

// Each step is a rung of docs/architecture.md. `open_trace` comes before, and rendering after.
inline std::unique_ptr<Report> make_report(Trace trace, const ReportOptions& options = {}) {
  auto report = std::make_unique<Report>(index_trace(std::move(trace), options.runs));
  analyze(*report, options.analysis);
  decide(*report, options.policy);
  choose_view(*report, options.view);
  return report;
}

}  // namespace vramtrace
