// The output formats. Each is one file, or one folder, in this folder.
#pragma once

#include <map>
#include <string>

#include "analyzer/gate/report.h"
#include "analyzer/util/output_file.h"

namespace vramtrace {

std::string render_text(const Report& report);
std::string render_json(const Report& report);
std::string render_html(const Report& report);
std::string render_junit(const Report& report);
std::string render_markdown(const Report& report);

void export_csv(const Report& report, OutputFile& output);
void export_perfetto(const Report& report, OutputFile& output);

using Renderer = std::string (*)(const Report&);

struct Format {
  Renderer render;
  std::vector<std::string> endings;  // of the files that are in it unless --format says otherwise
};

inline std::map<std::string, Format> report_formats() {
  return {{"text", {render_text}},
          {"json", {render_json, {".json"}}},
          {"html", {render_html, {".htm", ".html"}}},
          {"junit", {render_junit, {".xml"}}},
          {"markdown", {render_markdown, {".md"}}}};
}

}  // namespace vramtrace
