// The functions that a library's file names, whether or not it exports them.
#pragma once

#include <functional>
#include <string_view>

#include "tracer/core/import_table.h"

namespace vramtrace {

// `table` is SHT_SYMTAB, which a stripped file lacks, or SHT_DYNSYM. Visits none if the file is no
// longer the one that was loaded.
void visit_functions(const Library& library, Elf64_Word table,
                     const std::function<void(std::string_view name, void* code)>& visit);

}  // namespace vramtrace
