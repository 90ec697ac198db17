#include "tracer/adapters/nvtx/loader.h"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

#include "tracer/core/forks.h"

namespace vramtrace::nvtx {
namespace {

// The readable segment of `library` that holds `address`, or nothing.
std::span<const char> segment_at(const dl_phdr_info& library, uintptr_t address) {
  for (const auto& header : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    const uintptr_t start = library.dlpi_addr + header.p_vaddr;
    if (header.p_type == PT_LOAD && (header.p_flags & PF_R) && address - start < header.p_memsz) {
      return {reinterpret_cast<const char*>(start), header.p_memsz};
    }
  }
  return {};
}

bool has_entry_point_name_at(const dl_phdr_info& library, uintptr_t address) {
  constexpr char kName[] = "InitializeInjectionNvtxExtension";
  const std::span<const char> segment = segment_at(library, address);
  const auto* text = reinterpret_cast<const char*>(address);
  // Not memcmp: a sanitizer would object to reads between the program's variables.
  for (const char letter : kName) {
    if (segment.empty() || text == segment.data() + segment.size() || *text != letter) {
      return false;
    }
    ++text;
  }
  return true;
}

int refers_to_entry_point(dl_phdr_info* library, size_t, void* code) {
  constexpr ptrdiff_t kReach = 1024;  // the whole loader is a few hundred bytes
  const std::span<const char> segment = segment_at(*library, reinterpret_cast<uintptr_t>(code));
  if (segment.empty()) return 0;
  const ptrdiff_t middle = static_cast<const char*>(code) - segment.data();
  const ptrdiff_t last = std::min(middle + kReach, std::ssize(segment) - 4);
  for (ptrdiff_t at = std::max<ptrdiff_t>(middle - kReach, 0); at <= last; ++at) {
    int32_t operand = 0;  // relative to its own end, or absolute in code that is not relocatable
    memcpy(&operand, &segment[at], sizeof operand);
    const uintptr_t end = reinterpret_cast<uintptr_t>(&segment[at]) + sizeof operand;
    if (has_entry_point_name_at(*library, end + operand) ||
        has_entry_point_name_at(*library, operand)) {
      return 1;
    }
  }
  return 0;
}

}  // namespace

bool is_extension_loader(const void* code) {
  return visit_libraries(refers_to_entry_point, const_cast<void*>(code)) != 0;
}

}  // namespace vramtrace::nvtx
