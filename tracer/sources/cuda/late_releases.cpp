#include "tracer/sources/cuda/late_releases.h"

#include "tracer/core/entry_patch.h"
#include "tracer/core/hook.h"
#include "tracer/core/import_table.h"
#include "tracer/core/symbol_table.h"
#include "tracer/sources/cuda/interposition.h"

namespace vramtrace::cuda {
namespace {

Wrap static_wrap_for(std::string_view symbol) {
  if (!symbol.starts_with("cuda")) return nullptr;
#define X(name, resource) \
  if (symbol == #name) return Hook<on_runtime_release<resource>>::wrap;
  X(cudaFree, kDeviceMemory)
  VRAMTRACE_RUNTIME_RELEASES(X)
#undef X
  return nullptr;
}

}  // namespace

void watch_static_runtimes() {
  for (const Library& library : loaded_libraries()) {
    if (base_name(library.path).starts_with("libcudart")) continue;
    visit_functions(library, SHT_SYMTAB, [](std::string_view name, void* code) {
      if (const Wrap wrap = static_wrap_for(name)) patch_entry(code, wrap);
    });
  }
}

}  // namespace vramtrace::cuda
