#include "tracer/stacks/modules.h"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tracer/core/forks.h"
#include "tracer/core/recorder.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

struct Module {
  std::string path;  // as the loader has it: empty for the program, and perhaps relative
  std::string build_id;
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  uint64_t load_bias = 0;

  bool operator==(const Module&) const = default;
};

struct RecordedModules {
  std::mutex mutex;
  std::map<uint64_t, Module> by_end;

  [[nodiscard]] bool covers(uint64_t address) const {
    const auto next = by_end.upper_bound(address);
    return next != by_end.end() && next->second.start <= address;
  }
};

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

Module describe(const dl_phdr_info& library) {
  Module module{.path = library.dlpi_name, .load_bias = library.dlpi_addr};
  for (const Elf64_Phdr& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    const uint64_t start = library.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      module.start = std::min(module.start, start);
      module.end = std::max(module.end, start + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && module.build_id.empty()) {
      module.build_id = find_build_id({reinterpret_cast<const char*>(start), segment.p_memsz},
                                      segment.p_align == 8 ? 8 : 4);
    }
  }
  return module;
}

std::vector<Module> loaded_modules() {
  std::vector<Module> modules;
  visit_libraries(
      [](dl_phdr_info* library, size_t, void* data) {
        try {
          static_cast<std::vector<Module>*>(data)->push_back(describe(*library));
          return 0;
        } catch (const std::bad_alloc&) {
          return 1;  // an exception must not cross the loader, which holds its lock
        }
      },
      &modules);
  return modules;
}

// The kernel knows the full path even when the program has changed directory since the loading.
std::string absolute_path(const Module& module) {
  if (module.path.starts_with('/')) return module.path;
  const std::string maps = read_file("/proc/self/maps");
  for (const std::string_view line : split(maps, '\n')) {
    const std::string range(line.substr(0, line.find(' ')));  // "start-end"
    char* rest = nullptr;
    const uint64_t start = strtoull(range.c_str(), &rest, 16);
    const size_t path = line.find('/');
    if (start <= module.start && module.start < strtoull(rest + 1, nullptr, 16) &&
        path != std::string_view::npos) {
      return std::string(line.substr(path));
    }
  }
  return module.path;
}

void record(const Module& module) {
  const std::string path = absolute_path(module);
  recorder().append<field::Module>(field::Record::module, [&](auto& body) {
    body.text(field::Module::path, path);
    body.text(field::Module::build_id, module.build_id);
    body.number(field::Module::start, module.start);
    body.number(field::Module::end, module.end);
    body.number(field::Module::load_bias, module.load_bias);
  });
}

}  // namespace

void record_modules_of(std::span<const uint64_t> addresses) {
  auto& recorded = per_process<RecordedModules>();
  {
    const std::lock_guard lock(recorded.mutex);
    if (std::ranges::all_of(addresses, [&](uint64_t at) { return recorded.covers(at); })) return;
  }
  recorder().open();
  const std::vector<Module> loaded = loaded_modules();
  const std::lock_guard lock(recorded.mutex);
  for (const Module& module : loaded) {
    const auto inside = [&](uint64_t at) { return module.start <= at && at < module.end; };
    if (std::ranges::any_of(addresses, inside) && !recorded.covers(module.start)) {
      record(module);
      recorded.by_end[module.end] = module;
    }
  }
}

bool forget_unloaded_modules() {
  const std::vector<Module> loaded = loaded_modules();
  auto& recorded = per_process<RecordedModules>();
  const std::lock_guard lock(recorded.mutex);
  return std::erase_if(recorded.by_end, [&](const auto& entry) {
           return std::ranges::find(loaded, entry.second) == loaded.end();
         }) > 0;
}

}  // namespace vramtrace
