// The trace in the formats of other tools. Each is one file in this folder.
#pragma once

#include "analyzer/gate/report.h"
#include "analyzer/util/output_file.h"

namespace vramtrace {

void export_csv(const Report& report, OutputFile& output);
void export_perfetto(const Report& report, OutputFile& output);

}  // namespace vramtrace
