// The trace in the formats of other tools. Each is one file in this folder.
#pragma once

#include "analyzer/util/output_file.h"
#include "analyzer/gate/report.h"

namespace vramtrace {

void export_csv(const Report& report, OutputFile& output);
void export_perfetto(const Report& report, OutputFile& output);

}  // namespace vramtrace
