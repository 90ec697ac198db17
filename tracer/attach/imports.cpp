#include "tracer/attach/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <atomic>
#include <map>
#include <span>

#include "tracer/core/forks.h"
#include "tracer/core/loader.h"

namespace vramtrace::attach {
namespace {

constexpr uint64_t kPageSize = 4096;

struct Library {
  std::string path;
  uint64_t bias;
  const Elf64_Dyn* dynamic = nullptr;
  uint64_t read_only_start = 0;  // what the loader protected once it had filled it in
  uint64_t read_only_end = 0;

  [[nodiscard]] uint64_t value(int64_t tag) const {
    for (const Elf64_Dyn* entry = dynamic; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // The loader adds the bias to some of these, and not to others.
  template <class T>
  [[nodiscard]] const T* table(int64_t tag) const {
    const uint64_t address = value(tag);
    return reinterpret_cast<const T*>(address != 0 && address < bias ? address + bias : address);
  }
};

std::vector<Library> loaded_libraries() {
  std::vector<Library> libraries;
  visit_libraries(
      [](dl_phdr_info* info, size_t, void* list) {
        Library library{info->dlpi_name, info->dlpi_addr};
        for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          const uint64_t start = library.bias + segment.p_vaddr;
          if (segment.p_type == PT_LOAD && is_our_code(reinterpret_cast<void*>(start))) return 0;
          if (segment.p_type == PT_DYNAMIC) library.dynamic = reinterpret_cast<Elf64_Dyn*>(start);
          if (segment.p_type == PT_GNU_RELRO) {
            library.read_only_start = start / kPageSize * kPageSize;
            library.read_only_end = (start + segment.p_memsz) / kPageSize * kPageSize;
          }
        }
        if (library.dynamic) static_cast<std::vector<Library>*>(list)->push_back(library);
        return 0;
      },
      &libraries);
  return libraries;
}

template <class T>
const T* at_offset(const void* from, size_t offset) {
  return offset == 0 ? nullptr
                     : reinterpret_cast<const T*>(static_cast<const char*>(from) + offset);
}

// It tells which of several CUDA runtimes a library calls. Null if it asks for none.
const char* version_needed(const Library& library, size_t symbol) {
  const auto* versions = library.table<Elf64_Half>(DT_VERSYM);
  const auto* file = versions ? library.table<Elf64_Verneed>(DT_VERNEED) : nullptr;
  for (; file; file = at_offset<Elf64_Verneed>(file, file->vn_next)) {
    const auto* need = at_offset<Elf64_Vernaux>(file, file->vn_aux);
    for (; need; need = at_offset<Elf64_Vernaux>(need, need->vna_next)) {
      if (need->vna_other == (versions[symbol] & 0x7fff))
        return library.table<char>(DT_STRTAB) + need->vna_name;
    }
  }
  return nullptr;
}

struct Import {
  const Library& library;
  const char* name;
  void** entry;
  void* ours;

  void point_at(void* function) const {
    const auto address = reinterpret_cast<uint64_t>(entry);
    const bool read_only = address >= library.read_only_start && address < library.read_only_end;
    void* page = reinterpret_cast<void*>(address / kPageSize * kPageSize);
    if (read_only && mprotect(page, kPageSize, PROT_READ | PROT_WRITE) != 0) return;
    std::atomic_ref(*entry).store(function);
    if (read_only) mprotect(page, kPageSize, PROT_READ);
  }
};

template <class Visit>
void visit_imports_of(const Library& library, Wanted wanted, Visit visit) {
  const auto* symbols = library.table<Elf64_Sym>(DT_SYMTAB);
  const char* names = library.table<char>(DT_STRTAB);
  for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& relocation :
         std::span(library.table<Elf64_Rela>(start), library.value(size) / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const size_t symbol = ELF64_R_SYM(relocation.r_info);
      const char* name = names + symbols[symbol].st_name;
      auto** entry = reinterpret_cast<void**>(library.bias + relocation.r_offset);
      if (!wanted(name) || !*entry) continue;  // null is a weak symbol that nothing defines
      if (void* ours = find_own(name, version_needed(library, symbol))) {
        visit(Import{library, name, entry, ours});
      }
    }
  }
}

template <class Visit>
void visit_imports(Wanted wanted, Visit visit) {
  for (const Library& library : loaded_libraries()) {
    // Opening it waits until another thread has finished loading it, and keeps it loaded.
    const char* path = library.path.empty() ? nullptr : library.path.c_str();
    void* handle = next_dlopen()(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) continue;
    const link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_ld == library.dynamic) {
      visit_imports_of(library, wanted, visit);
    }
    dlclose(handle);
  }
}

std::map<void**, void*>& originals() {
  static auto* by_entry = new std::map<void**, void*>;
  return *by_entry;
}

}  // namespace

void redirect_imports(Wanted wanted) {
  visit_imports(wanted, [](const Import& import) {
    if (*import.entry == import.ours) return;
    originals()[import.entry] = *import.entry;
    import.point_at(import.ours);
  });
}

void restore_imports(Wanted wanted) {
  visit_imports(wanted, [](const Import& import) {
    const auto original = originals().extract(import.entry);
    if (original && *import.entry == import.ours) import.point_at(original.mapped());
  });
}

std::vector<std::string> imports_not_redirected(Wanted wanted) {
  std::vector<std::string> names;
  visit_imports(wanted, [&](const Import& import) {
    if (*import.entry != import.ours) names.emplace_back(import.name);
  });
  return names;
}

}  // namespace vramtrace::attach
