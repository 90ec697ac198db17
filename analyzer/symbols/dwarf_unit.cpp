#include "analyzer/symbols/dwarf_unit.h"

#include <dwarf.h>

#include <filesystem>

#include "analyzer/symbols/test_names.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    visit(child);
  } while (dwarf_siblingof(&child, &child) == 0);
}

void add_inlined_calls(std::vector<Dwarf_Die>& chain, Dwarf_Die scope, uint64_t address,
                       int depth = 0) {
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram || dwarf_haspc(&child, address) != 1 || depth > 1000) return;
    if (tag == DW_TAG_inlined_subroutine) chain.push_back(child);
    add_inlined_calls(chain, child, address, depth + 1);
  });
}

const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

std::string function_name(Dwarf_Die& function) {
  const char* name = text_attribute(function, DW_AT_linkage_name);
  if (!name) name = text_attribute(function, DW_AT_name);
  return name ? readable_function(name) : "";
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (!file) return "";
  const char* directory = text_attribute(unit, DW_AT_comp_dir);
  // libdw has already put the directory first, where that is itself relative.
  const bool absolute = directory && directory[0] == '/';
  return (std::filesystem::path(absolute ? directory : "") / file).lexically_normal();
}

SourceFrame line_at(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (!row || dwarf_lineno(row, &line) != 0) return {};
  return {"", full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)};
}

SourceFrame call_site_of(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  const Dwarf_Word file = number_attribute(inlined, DW_AT_call_file);
  return {"", full_path(unit, dwarf_filesrc(files, file, nullptr, nullptr)),
          static_cast<uint32_t>(number_attribute(inlined, DW_AT_call_line))};
}

SourceFrame declaration_of(Dwarf_Die& unit, Dwarf_Die& die) {
  int line = 0;
  dwarf_decl_line(&die, &line);
  // For Clang's own source file, which has the number 0, libdw gives none.
  const char* file = dwarf_decl_file(&die);
  return {"", full_path(unit, file ? file : dwarf_diename(&unit)), static_cast<uint32_t>(line)};
}

// 0 unless it lies at a fixed address.
Dwarf_Addr address_of(Dwarf_Die& variable) {
  Dwarf_Attribute location, indexed;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (!dwarf_attr(&variable, DW_AT_location, &location) ||
      dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
    return 0;
  Dwarf_Addr address = steps->atom == DW_OP_addr ? steps->number : 0;
  if (steps->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0)
    dwarf_formaddr(&indexed, &address);
  return address;
}

}  // namespace

void add_ranges(RangeIndex<Dwarf_Die>& index, Dwarf_Die die) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    index.add(start, end, die);
  }
}

DwarfUnit::DwarfUnit(Dwarf_Die unit) : unit_(unit) {
  index(unit, {}, 0);
  functions_.sort();
}

// Functions can be anywhere: in namespaces, in classes, and as lambdas in other functions.
void DwarfUnit::index(Dwarf_Die scope, std::optional<Dwarf_Die> function, int depth) {
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    const bool is_function = tag == DW_TAG_subprogram;
    if (is_function) add_ranges(functions_, child);
    if (const Dwarf_Addr address = tag == DW_TAG_variable ? address_of(child) : 0)
      variables_.try_emplace(address, child, function);
    const char* name = !function && (is_function || tag == DW_TAG_structure_type)
                           ? dwarf_diename(&child)
                           : nullptr;
    if (name && !generated_scope_of(name).empty())
      generated_.try_emplace(readable_function(name), child);
    if (tag != DW_TAG_inlined_subroutine && depth < 100)
      index(child, is_function ? child : function, depth + 1);
  });
}

void DwarfUnit::name_as_written(std::string& function, Dwarf_Die die) {
  const std::string_view scope = generated_scope_of(function);
  if (scope.empty()) return;
  const auto declared = generated_.find(scope);
  const SourceFrame macro =
      declaration_of(unit_, declared == generated_.end() ? die : declared->second);
  function = as_written(function, macro.file, macro.line);
}

std::vector<SourceFrame> DwarfUnit::frames_at(uint64_t address, const std::string& symbol) {
  std::vector<SourceFrame> frames{line_at(unit_, address)};
  frames.back().function = symbol;
  const Dwarf_Die* function = functions_.find(address);
  if (!function) return frames;

  std::vector<Dwarf_Die> chain{*function};
  add_inlined_calls(chain, *function, address);
  for (; !chain.empty(); chain.pop_back()) {
    // Unlike the debug information, a symbol has the scopes of a function with no linkage.
    frames.back().function =
        chain.size() == 1 && !symbol.empty() ? symbol : function_name(chain.back());
    name_as_written(frames.back().function, chain.back());
    if (chain.size() > 1) frames.push_back(call_site_of(unit_, chain.back()));
  }
  return frames;
}

std::optional<SourceFrame> DwarfUnit::variable_at(uint64_t address) {
  const auto found = variables_.find(address);
  if (found == variables_.end()) return {};
  auto& [variable, function] = found->second;
  SourceFrame frame = declaration_of(unit_, variable);
  if (const char* name = text_attribute(variable, DW_AT_name); name && function) {
    frame.function = function_name(*function);
    name_as_written(frame.function, *function);
    if (!frame.function.empty()) frame.function += std::string("()::") + name;
  }
  return frame;
}

}  // namespace vramtrace
