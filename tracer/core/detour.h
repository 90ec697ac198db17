// Exported functions that look at their arguments and then jump somewhere.
//
// A detour leaves no frame of ours on the stack. So it needs no signature, exceptions pass it by,
// and a function that looks at its return address, as dlsym does, sees its true caller.
#pragma once

#include <cstdint>

namespace vramtrace {

// A call as it lies on a detour's stack.
struct Call {
  mutable uint64_t arguments[6];  // the registers that carry integers and pointers
  uint64_t alignment;
  const void* return_address;

  template <class T>
  [[nodiscard]] T argument(int position) const {
    return (T)arguments[position];  // a C cast, to serve both integers and pointers
  }
  template <class T>
  void replace_argument(int position, T* value) const {
    arguments[position] = reinterpret_cast<uint64_t>(value);
  }
};

}  // namespace vramtrace

#define VRAMTRACE_EXPORT extern "C" [[gnu::visibility("default")]]

// Exports `symbol`, which calls `void* choose(const Call&)` and jumps to the function it returns.
#define VRAMTRACE_DETOUR(symbol, ...)                                                       \
  extern "C" [[gnu::used]] void* vramtrace_choose_##symbol(const ::vramtrace::Call& call) { \
    return (__VA_ARGS__)(call);                                                             \
  }                                                                                         \
  asm(".pushsection .text\n"                                                                \
      ".globl " #symbol "\n.type " #symbol ", @function\n" #symbol                          \
      ":\n"                                                                                 \
      ".cfi_startproc\n"                                                                    \
      "endbr64\n"                                                                           \
      "lea vramtrace_choose_" #symbol                                                       \
      "(%rip), %r11\n"                                                                      \
      "jmp vramtrace_detour\n"                                                              \
      ".cfi_endproc\n"                                                                      \
      ".size " #symbol ", . - " #symbol "\n.popsection");
