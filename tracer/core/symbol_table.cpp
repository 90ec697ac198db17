#include "tracer/core/symbol_table.h"

#include <fcntl.h>

#include <cstring>

#include "tracer/core/system.h"

namespace vramtrace {
namespace {

// Empty unless all of it can be read.
template <class T>
std::vector<T> read_table(const Descriptor& file, uint64_t offset, uint64_t bytes) {
  constexpr uint64_t kMostBytes = 256 << 20;
  std::vector<T> table(bytes <= kMostBytes ? bytes / sizeof(T) : 0);
  bytes = table.size() * sizeof(T);
  if (file.read_at(offset, table.data(), bytes) != bytes) table.clear();
  return table;
}

}  // namespace

void visit_functions(const Library& library, Elf64_Word table,
                     const std::function<void(std::string_view, void*)>& visit) {
  const Descriptor file(library.path.empty() ? "/proc/self/exe" : library.path, O_RDONLY);
  constexpr size_t kHeadersAndBuildId = 1024;
  const std::vector<char> start = read_table<char>(file, 0, kHeadersAndBuildId);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(library.start);
  if (start.empty() || memcmp(start.data(), header, start.size()) != 0) return;

  const auto sections =
      read_table<Elf64_Shdr>(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != table || section.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[section.sh_link];
    const std::vector<char> names = read_table<char>(file, strings.sh_offset, strings.sh_size);
    if (names.empty() || names.back() != '\0') continue;
    for (const auto& symbol : read_table<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      void* code = reinterpret_cast<void*>(library.bias + symbol.st_value);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
          symbol.st_name < names.size() && library.contains(code)) {
        visit(&names[symbol.st_name], code);
      }
    }
  }
}

}  // namespace vramtrace
