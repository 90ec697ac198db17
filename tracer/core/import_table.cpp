#include "tracer/core/import_table.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

#include "tracer/core/forks.h"
#include "tracer/core/loader.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

uint64_t page_of(uint64_t address) { return address / kPageSize * kPageSize; }

uint64_t dynamic_value(const Library& library, int64_t tag) {
  for (const Elf64_Dyn* entry = library.dynamic; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader adds the bias to some of these, and not to others.
template <class T>
const T* dynamic_table(const Library& library, int64_t tag) {
  const uint64_t address = dynamic_value(library, tag);
  const bool is_relative = address != 0 && address < library.bias;
  return reinterpret_cast<const T*>(is_relative ? address + library.bias : address);
}

template <class T>
const T* at_offset(const void* from, size_t offset) {
  return offset == 0 ? nullptr
                     : reinterpret_cast<const T*>(static_cast<const char*>(from) + offset);
}

const char* version_needed(const Library& library, size_t symbol) {
  const auto* versions = dynamic_table<Elf64_Half>(library, DT_VERSYM);
  const auto* file = versions ? dynamic_table<Elf64_Verneed>(library, DT_VERNEED) : nullptr;
  for (; file; file = at_offset<Elf64_Verneed>(file, file->vn_next)) {
    const auto* need = at_offset<Elf64_Vernaux>(file, file->vn_aux);
    for (; need; need = at_offset<Elf64_Vernaux>(need, need->vna_next)) {
      if (need->vna_other == (versions[symbol] & 0x7fff))
        return dynamic_table<char>(library, DT_STRTAB) + need->vna_name;
    }
  }
  return nullptr;
}

std::string_view find_build_id(std::string_view notes, size_t alignment) {
  const auto aligned = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note;
    memcpy(&note, notes.data(), sizeof note);
    const size_t content = aligned(sizeof note + note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(content, note.n_descsz);
    }
    notes.remove_prefix(std::min(notes.size(), aligned(content + note.n_descsz)));
  }
  return {};
}

Library describe(const dl_phdr_info& info) {
  Library library{info.dlpi_name, info.dlpi_addr};
  for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const uint64_t start = library.bias + segment.p_vaddr, end = start + segment.p_memsz;
    if (segment.p_type == PT_DYNAMIC) library.dynamic = reinterpret_cast<Elf64_Dyn*>(start);
    if (segment.p_type == PT_GNU_RELRO) {
      library.read_only_start = page_of(start);
      library.read_only_end = page_of(end);
    } else if (segment.p_type == PT_NOTE && library.build_id.empty()) {
      library.build_id = find_build_id({reinterpret_cast<const char*>(start), segment.p_memsz},
                                       segment.p_align == 8 ? 8 : 4);
    } else if (segment.p_type == PT_LOAD) {
      library.start = std::min(library.start, start);
      library.end = std::max(library.end, end);
      if (segment.p_flags & PF_W) library.writable_start = std::min(library.writable_start, start);
    }
  }
  return library;
}

}  // namespace

void Import::point_at(void* function) const {
  void* page = reinterpret_cast<void*>(page_of(reinterpret_cast<uint64_t>(entry)));
  if (is_read_only && mprotect(page, kPageSize, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*entry).store(function);
  if (is_read_only) mprotect(page, kPageSize, PROT_READ);
}

std::vector<Library> loaded_libraries() {
  std::vector<Library> libraries;
  visit_libraries(
      [](dl_phdr_info* info, size_t, void* list) {
        try {
          Library library = describe(*info);
          if (library.dynamic && !is_our_code(reinterpret_cast<void*>(library.start)))
            static_cast<std::vector<Library>*>(list)->push_back(std::move(library));
          return 0;
        } catch (const std::bad_alloc&) {
          return 1;  // an exception must not cross the loader, which holds its lock
        }
      },
      &libraries);
  return libraries;
}

bool any_library_names(std::string_view symbol, Counted counted) {
  std::pair search(symbol, counted);
  const auto names_it = [](dl_phdr_info* info, size_t, void* sought) -> int {
    const auto& [name, is_counted] = *static_cast<decltype(search)*>(sought);
    if (is_counted && !is_counted(info->dlpi_name)) return 0;
    Library library{.bias = info->dlpi_addr};
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (segment.p_type == PT_DYNAMIC)
        library.dynamic = reinterpret_cast<const Elf64_Dyn*>(library.bias + segment.p_vaddr);
    }
    return library.dynamic && memmem(dynamic_table<char>(library, DT_STRTAB),
                                     dynamic_value(library, DT_STRSZ), name.data(), name.size());
  };
  return visit_libraries(names_it, &search) != 0;
}

std::vector<Import> imports_of(const Library& library, Wanted wanted) {
  std::vector<Import> imports;
  const auto* symbols = dynamic_table<Elf64_Sym>(library, DT_SYMTAB);
  const char* names = dynamic_table<char>(library, DT_STRTAB);
  for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& relocation :
         std::span(dynamic_table<Elf64_Rela>(library, start),
                   dynamic_value(library, size) / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const size_t symbol = ELF64_R_SYM(relocation.r_info);
      const char* name = names + symbols[symbol].st_name;
      const uint64_t address = library.bias + relocation.r_offset;
      auto** entry = reinterpret_cast<void**>(address);
      if (!wanted(name) || !std::atomic_ref(*entry)) continue;  // null: weak, and undefined
      imports.push_back({name, version_needed(library, symbol), entry,
                         address >= library.read_only_start && address < library.read_only_end});
    }
  }
  return imports;
}

// A sanitizer poisons the gaps between constants.
[[gnu::no_sanitize_address]] void redirect_pointers(const Library& library, const void* function,
                                                    void* replacement) {
  auto** const end = reinterpret_cast<void**>(library.read_only_end);
  for (auto** entry = reinterpret_cast<void**>(std::max(library.read_only_start, library.start));
       entry < end; ++entry) {
    if (*entry == function) Import{.entry = entry, .is_read_only = true}.point_at(replacement);
  }
}

}  // namespace vramtrace
