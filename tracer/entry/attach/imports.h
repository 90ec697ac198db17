// A library that is loaded late stands in for nothing. So the entries of the other libraries'
// global offset tables, through which they call what they import, are pointed at our exports by
// hand.
#pragma once

#include <string>
#include <vector>

#include "tracer/core/import_table.h"

namespace vramtrace::attach {

// One thread at a time. All pass over the symbols that we do not export.
void redirect_imports(Wanted wanted);
void restore_imports(Wanted wanted);
// As are those of a library that was loaded later.
std::vector<std::string> imports_not_redirected(Wanted wanted);

}  // namespace vramtrace::attach
