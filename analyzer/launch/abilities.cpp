#include "analyzer/launch/abilities.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

namespace vramtrace {
namespace {

using Prefixes = std::initializer_list<std::string_view>;

struct Needs {
  std::vector<std::string> libraries;
  std::vector<std::string> functions;
};

Needs needs_of(Elf* elf) {
  Needs needs;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_DYNAMIC && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    const auto add = [&](std::vector<std::string>& names, size_t offset) {
      if (const char* name = elf_strptr(elf, header.sh_link, offset)) names.emplace_back(name);
    };
    GElf_Dyn entry{};
    for (int index = 0; gelf_getdyn(data, index, &entry); ++index) {
      if (entry.d_tag == DT_NEEDED) add(needs.libraries, entry.d_un.d_val);
    }
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(data, index, &symbol); ++index) {
      if (symbol.st_shndx == SHN_UNDEF) add(needs.functions, symbol.st_name);
    }
  }
  return needs;
}

auto is_one_of(Prefixes prefixes) {
  return [list = std::vector(prefixes)](const std::string& name) {
    return std::ranges::any_of(list, [&](auto prefix) { return name.starts_with(prefix); });
  };
}

}  // namespace

Abilities::Abilities(const std::filesystem::path& program) {
  elf_version(EV_CURRENT);
  const int file = open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  Elf* elf = elf_begin(file, ELF_C_READ, nullptr);
  if (elf_kind(elf) == ELF_K_ELF) {
    const auto [libraries, functions] = needs_of(elf);
    const bool loads_plug_ins = std::ranges::any_of(functions, is_one_of({"dlopen", "dlmopen"}));
    is_static = libraries.empty();
    is_open_ended = loads_plug_ins ||
                    std::ranges::any_of(libraries, is_one_of({"libcu", "libOpenCL", "libpam"}));
    may_load_driver = loads_plug_ins ||
                      !std::ranges::all_of(
                          libraries, is_one_of({"ld-", "libc.", "libm.", "libdl.", "libpthread.",
                                                "librt.", "libgcc_s.", "libstdc++.", "libselinux.",
                                                "libacl.", "libattr.", "libpcre"}));
    may_start_programs =
        is_static ||
        std::ranges::any_of(functions,
                            is_one_of({"exec", "fexecve", "posix_spawn", "popen", "system"}));
  }
  elf_end(elf);
  if (file >= 0) close(file);
}

}  // namespace vramtrace
