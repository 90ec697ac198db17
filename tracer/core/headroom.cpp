#include "tracer/core/headroom.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>

#include "tracer/core/system.h"

namespace vramtrace {
namespace {

// Control groups of version 2 and of version 1.
constexpr struct Hierarchy {
  const char* in_list;  // what its line in /proc/self/cgroup has before the path
  const char* mount;
  const char* limit;
  const char* usage;
  const char* cached[2];  // files' pages, which the kernel can drop
} kHierarchies[] = {{"0::",
                     "/sys/fs/cgroup",
                     "/memory.max",
                     "/memory.current",
                     {"\nactive_file", "\ninactive_file"}},
                    {":memory:",
                     "/sys/fs/cgroup/memory",
                     "/memory.limit_in_bytes",
                     "/memory.usage_in_bytes",
                     {"\ntotal_active_file", "\ntotal_inactive_file"}}};

std::optional<uint64_t> number_after(std::string_view label, const std::string& text) {
  const size_t place = text.find(label);
  if (place == std::string::npos) return std::nullopt;
  const char* start = text.c_str() + place + label.size();
  char* end = nullptr;
  const uint64_t number = strtoull(start, &end, 10);
  return end == start ? std::nullopt : std::optional(number);
}

uint64_t headroom_of(const std::string& group, const Hierarchy& names) {
  const std::optional<uint64_t> limit = number_after("", read_file(group + names.limit));
  if (!limit) return UINT64_MAX;
  uint64_t used = number_after("", read_file(group + names.usage)).value_or(0);
  const std::string statistics = read_file(group + "/memory.stat");
  for (const char* label : names.cached)
    used -= std::min(used, number_after(label, statistics).value_or(0));
  return *limit - std::min(*limit, used);
}

}  // namespace

uint64_t memory_headroom() {
  const std::optional<uint64_t> kib = number_after("MemAvailable:", read_file("/proc/meminfo"));
  uint64_t least = kib ? *kib << 10 : UINT64_MAX;
  const std::string groups = read_file("/proc/self/cgroup");
  for (const std::string_view line : split(groups, '\n')) {
    for (const Hierarchy& hierarchy : kHierarchies) {
      if (line.find(hierarchy.in_list) == line.npos) continue;
      std::string path(line.substr(std::min(line.size(), line.find('/'))));
      for (; path.starts_with('/'); path.resize(path.rfind('/')))
        least = std::min(least, headroom_of(hierarchy.mount + path, hierarchy));
      least = std::min(least, headroom_of(hierarchy.mount, hierarchy));  // a container's own
    }
  }
  return least;
}

}  // namespace vramtrace
