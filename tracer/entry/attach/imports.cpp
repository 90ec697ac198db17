#include "tracer/entry/attach/imports.h"

#include <dlfcn.h>

#include <map>

#include "tracer/core/loader.h"

namespace vramtrace::attach {
namespace {

// Calls `visit(import, ours)`. The version tells which of several CUDA runtimes a library calls.
template <class Visit>
void visit_imports(Wanted wanted, Visit visit) {
  for (const Library& library : loaded_libraries()) {
    // Opening it waits until another thread has finished loading it, and keeps it loaded.
    const char* path = library.path.empty() ? nullptr : library.path.c_str();
    void* handle = next_dlopen()(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) continue;
    const link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_ld == library.dynamic) {
      for (const Import& import : imports_of(library, wanted)) {
        if (void* ours = find_own(import.name, import.version)) visit(import, ours);
      }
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
  visit_imports(wanted, [](const Import& import, void* ours) {
    if (*import.entry == ours) return;
    originals()[import.entry] = *import.entry;
    import.point_at(ours);
  });
}

void restore_imports(Wanted wanted) {
  visit_imports(wanted, [](const Import& import, void* ours) {
    const auto original = originals().extract(import.entry);
    if (original && *import.entry == ours) import.point_at(original.mapped());
  });
}

std::vector<std::string> imports_not_redirected(Wanted wanted) {
  std::vector<std::string> names;
  visit_imports(wanted, [&](const Import& import, void* ours) {
    if (*import.entry != ours) names.emplace_back(import.name);
  });
  return names;
}

}  // namespace vramtrace::attach
