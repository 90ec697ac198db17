#include "tracer/stacks/modules.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tracer/core/import_table.h"
#include "tracer/core/recorder.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

struct RecordedModules {
  std::mutex mutex;
  std::map<uint64_t, Library> by_end;

  [[nodiscard]] bool covers(uint64_t address) const {
    const auto next = by_end.upper_bound(address);
    return next != by_end.end() && next->second.start <= address;
  }
};

// The kernel knows the full path even when the program has changed directory since the loading.
std::string absolute_path(const Library& module) {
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

void record(const Library& module) {
  const std::string path = absolute_path(module);
  recorder().append<field::Module>(field::Record::module, [&](auto& body) {
    body.text(field::Module::path, path);
    body.text(field::Module::build_id, module.build_id);
    body.number(field::Module::start, module.start);
    body.number(field::Module::end, module.end);
    body.number(field::Module::load_bias, module.bias);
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
  const std::vector<Library> loaded = loaded_libraries();
  const std::lock_guard lock(recorded.mutex);
  for (const Library& module : loaded) {
    const auto inside = [&](uint64_t at) { return module.start <= at && at < module.end; };
    if (std::ranges::any_of(addresses, inside) && !recorded.covers(module.start)) {
      record(module);
      recorded.by_end[module.end] = module;
    }
  }
}

bool forget_unloaded_modules() {
  const std::vector<Library> loaded = loaded_libraries();
  auto& recorded = per_process<RecordedModules>();
  const std::lock_guard lock(recorded.mutex);
  return std::erase_if(recorded.by_end, [&](const auto& entry) {
           return std::ranges::find(loaded, entry.second) == loaded.end();
         }) > 0;
}

}  // namespace vramtrace
