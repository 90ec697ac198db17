// The functions that a library's file names without exporting them.
#pragma once

#include <functional>
#include <string_view>

#include "tracer/core/import_table.h"

namespace vramtrace {

// Visits none if the file is stripped, or is no longer the one that was loaded.
void visit_functions(const Library& library,
                     const std::function<void(std::string_view name, void* code)>& visit);

}  // namespace vramtrace
