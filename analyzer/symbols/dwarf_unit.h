// What the debug information of one compilation unit says of an address.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <optional>

#include "analyzer/symbols/range_index.h"
#include "analyzer/trace/recording.h"

namespace vramtrace {

void add_ranges(RangeIndex<Dwarf_Die>& index, Dwarf_Die die);

class DwarfUnit {
 public:
  explicit DwarfUnit(Dwarf_Die unit);

  // Inlined functions first. The outermost is called `symbol`, unless that is empty.
  std::vector<SourceFrame> frames_at(uint64_t address, const std::string& symbol);

  // The variable that starts there. A function's static has that function for its scope.
  std::optional<SourceFrame> variable_at(uint64_t address);

 private:
  void index(Dwarf_Die scope, std::optional<Dwarf_Die> function, int depth);
  void name_as_written(std::string& function, Dwarf_Die die);

  Dwarf_Die unit_;
  RangeIndex<Dwarf_Die> functions_;
  std::map<uint64_t, std::pair<Dwarf_Die, std::optional<Dwarf_Die>>> variables_;
  std::map<std::string, Dwarf_Die, std::less<>> generated_;  // by name
};

}  // namespace vramtrace
