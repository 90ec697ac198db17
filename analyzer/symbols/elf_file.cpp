#include "analyzer/symbols/elf_file.h"

#include <elfutils/libdwfl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "analyzer/symbols/dwarf_unit.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

using Session = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

class LibdwFile : public ElfFile {
 public:
  LibdwFile(Session session, Dwfl_Module* module) : session_(std::move(session)) {
    for (int index = 0, count = dwfl_module_getsymtab(module); index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name =
          dwfl_module_getsym_info(module, index, &symbol, &start, nullptr, nullptr, nullptr);
      const int type = name && symbol.st_size > 0 ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;
      if (type == STT_FUNC || type == STT_OBJECT)
        symbols_.add(start, start + symbol.st_size, {name, start, type == STT_OBJECT});
    }
    symbols_.sort();
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias_));) {
      add_ranges(units_by_code_, *unit);
      units_.push_back(*unit);
    }
    units_by_code_.sort();
  }

  std::vector<SourceFrame> frames_at(uint64_t address) override {
    const Symbol* symbol = symbols_.find(address);
    if (symbol && symbol->is_variable) return {variable(*symbol)};
    const std::string name = symbol ? readable_function(symbol->name) : "";
    if (const Dwarf_Die* unit = units_by_code_.find(address - bias_))
      return read(*unit).frames_at(address - bias_, name);
    return symbol ? std::vector<SourceFrame>{{name}} : std::vector<SourceFrame>();
  }

 private:
  struct Symbol {
    const char* name;
    uint64_t start;
    bool is_variable;
  };

  DwarfUnit& read(Dwarf_Die unit) { return read_.try_emplace(unit.addr, unit).first->second; }

  // No index leads from data to its unit. Those on a stack are the likeliest, and are read already.
  SourceFrame variable(const Symbol& symbol) {
    constexpr size_t kMostUnits = 200;
    std::ranges::stable_partition(units_,
                                  [&](const Dwarf_Die& each) { return read_.contains(each.addr); });
    const std::string name = readable_variable(symbol.name);
    for (const Dwarf_Die& unit :
         std::span(units_).first(std::min(units_.size(), std::max(kMostUnits, read_.size())))) {
      std::optional<SourceFrame> found = read(unit).variable_at(symbol.start - bias_);
      if (!found) continue;
      if (found->function.empty()) found->function = name;
      return *found;
    }
    return {name};
  }

  Session session_;
  Dwarf_Addr bias_ = 0;
  RangeIndex<Symbol> symbols_;
  std::vector<Dwarf_Die> units_;
  RangeIndex<Dwarf_Die> units_by_code_;
  std::unordered_map<const void*, DwarfUnit> read_;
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
