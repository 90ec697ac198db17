// Our private copy of libunwind. It is opened at the first stack, outside the program's symbol
// scope and under a name of its own, so that it displaces nothing.
#pragma once

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <cstdint>

#define VRAMTRACE_LIBUNWIND_API(X)    \
  X(get_context, unw_tdep_getcontext) \
  X(start, unw_init_local)            \
  X(step, unw_step)                   \
  X(get_register, unw_get_reg)        \
  X(find_tables, unw_get_proc_info_by_ip)

namespace vramtrace {

struct Libunwind {
#define X(ours, theirs) decltype(&theirs) ours;
  VRAMTRACE_LIBUNWIND_API(X)
#undef X
  unw_addr_space_t address_space;

  [[nodiscard]] uint64_t register_of(unw_cursor_t& cursor, unw_regnum_t number) const {
    unw_word_t value = 0;
    return get_register(&cursor, number, &value) == 0 ? value : 0;
  }
};

// Throws if it is not installed beside us. The first call asks the loader.
const Libunwind& libunwind();

// Never written. To libunwind, the word at an address in here is that address plus kContentOf, so a
// step from registers that point here shows where each result came from.
alignas(16) inline constinit char made_up_stack[1 << 20] = {};
inline constexpr uint64_t kContentOf = uint64_t{1} << 56;

// Unwind tables can be wrong, and lead anywhere.
bool is_readable(uint64_t address);

}  // namespace vramtrace
