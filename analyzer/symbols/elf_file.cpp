#include "analyzer/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

// libdw searches symbols one by one, and finds no unit in a file without .debug_aranges, as Clang
// writes them. So we sort both ourselves.
template <class Value>
class RangeIndex {
 public:
  void add(uint64_t start, uint64_t end, Value value) {
    if (start != 0) ranges_.push_back({start, end, value});  // 0 is code that the linker dropped
  }
  void sort() { std::ranges::stable_sort(ranges_, {}, &Range::start); }

  Value* find(uint64_t address) {
    const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    if (after == ranges_.begin() || address >= std::prev(after)->end) return nullptr;
    return &std::prev(after)->value;
  }

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    Value value;
  };
  std::vector<Range> ranges_;
};

void add_ranges(RangeIndex<Dwarf_Die>& index, Dwarf_Die die) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    index.add(start, end, die);
  }
}

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    visit(child);
  } while (dwarf_siblingof(&child, &child) == 0);
}

// Functions can be anywhere: in namespaces, in classes, and as lambdas in other functions.
void index_functions(RangeIndex<Dwarf_Die>& index, Dwarf_Die scope, int depth = 0) {
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_ranges(index, child);
    if (tag != DW_TAG_inlined_subroutine && depth < 100) index_functions(index, child, depth + 1);
  });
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

using Session = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

class LibdwFile : public ElfFile {
 public:
  LibdwFile(Session session, Dwfl_Module* module) : session_(std::move(session)) {
    for (int index = 0, count = dwfl_module_getsymtab(module); index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name =
          dwfl_module_getsym_info(module, index, &symbol, &start, nullptr, nullptr, nullptr);
      if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
        symbols_.add(start, start + symbol.st_size, name);
      }
    }
    symbols_.sort();
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias_));) {
      add_ranges(units_, *unit);
    }
    units_.sort();
  }

  std::vector<SourceFrame> frames_at(uint64_t address) override {
    std::vector<SourceFrame> frames = debug_frames_at(address - bias_);
    if (const char** symbol = symbols_.find(address)) {
      if (frames.empty()) frames.emplace_back();
      // Unlike the debug information, a symbol has the scopes of a function with no linkage.
      frames.back().function = readable_function(*symbol);
    }
    return frames;
  }

 private:
  std::vector<SourceFrame> debug_frames_at(uint64_t address) {
    Dwarf_Die* unit = units_.find(address);
    if (!unit) return {};
    const auto [functions, is_new] = functions_by_unit_.try_emplace(unit->addr);
    if (is_new) {
      index_functions(functions->second, *unit);
      functions->second.sort();
    }
    std::vector<SourceFrame> frames{line_at(*unit, address)};
    const Dwarf_Die* function = functions->second.find(address);
    if (!function) return frames;

    std::vector<Dwarf_Die> chain{*function};
    add_inlined_calls(chain, *function, address);
    for (; chain.size() > 1; chain.pop_back()) {
      frames.back().function = function_name(chain.back());
      frames.push_back(call_site_of(*unit, chain.back()));
    }
    frames.back().function = function_name(chain.back());
    return frames;
  }

  Session session_;
  Dwarf_Addr bias_ = 0;
  RangeIndex<const char*> symbols_;
  RangeIndex<Dwarf_Die> units_;
  std::unordered_map<const void*, RangeIndex<Dwarf_Die>> functions_by_unit_;
};

}  // namespace

bool is_stored_file(const std::string& path) {
  std::error_code error;
  struct statfs system{};
  if (!std::filesystem::is_regular_file(path, error) || statfs(path.c_str(), &system) != 0) {
    return false;
  }
  return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
         system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

std::unique_ptr<ElfFile> ElfFile::open(const Module& module) {
  static const Dwfl_Callbacks callbacks{.find_debuginfo = dwfl_standard_find_debuginfo,
                                        .section_address = dwfl_offline_section_address};
  unsetenv("DEBUGINFOD_URLS");  // with it, libdw would go to the network

  if (!is_stored_file(module.path)) return nullptr;
  Session session(dwfl_begin(&callbacks), dwfl_end);
  const char* path = module.path.c_str();
  Dwfl_Module* file = dwfl_report_elf(session.get(), path, path, -1, 0, true);
  if (!file || dwfl_report_end(session.get(), nullptr, nullptr) != 0) return nullptr;

  const unsigned char* build_id = nullptr;
  GElf_Addr where = 0;
  const int length = std::max(0, dwfl_module_build_id(file, &build_id, &where));
  if (module.build_id != std::string(build_id, build_id + length)) return nullptr;
  return std::make_unique<LibdwFile>(std::move(session), file);
}

}  // namespace vramtrace
