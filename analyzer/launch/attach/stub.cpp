#include "analyzer/launch/attach/stub.h"

#include <array>
#include <cstring>

#include "analyzer/util/user_error.h"

// A request is a table of words and then its strings. %r12 is its size, and the thread's own
// registers follow it. The rest of the work is done in a mapping, as a fiber's stack can be small:
// a copy of the request for the new thread, then a stack, then the vector and tile registers.
asm(R"(
  .set .Lerrno_location, 0;  .set .Lpthread_create, 8;  .set .Lpthread_detach, 16
  .set .Ldlopen, 24;  .set .Ldlsym, 32;  .set .Ldlerror, 40;  .set .Lsymlink, 48
  .set .Llibrary, 56;  .set .Lentry, 64;  .set .Larguments, 72;  .set .Lanswer, 80
  .set .Lno_thread, 88;  .set .Lall_signals, 96;  .set .Lsignals_before, 104
  .set .Lcopy_size, 0x10000;  .set .Lstack_size, 0x40000;  .set .Lxsave_size, 0x10000

  .macro string offset, request, to
    mov \offset(\request), \to;  add \request, \to
  .endm
  .macro sigprocmask set, before
    mov $14, %eax;  mov $2, %edi;  lea \set, %rsi;  lea \before, %rdx;  mov $8, %r10d;  syscall
  .endm
  .macro munmap address, size
    mov $11, %eax;  lea \address, %rdi;  mov $\size, %esi;  syscall
  .endm

  .pushsection .rodata
  .balign 8
vramtrace_stub:
  cld
  mov %rsp, %rbx
  sigprocmask .Lall_signals(%rbx), .Lsignals_before(%rbx)
  mov $9, %eax;  xor %edi, %edi;  mov $.Lcopy_size + .Lstack_size + .Lxsave_size, %esi
  mov $3, %edx;  mov $0x22, %r10d;  mov $-1, %r8;  xor %r9d, %r9d
  syscall                                    # mmap: readable, writable, private, anonymous
  test %rax, %rax;  js .Lresume
  mov %rax, %rbp
  mov %rbp, %rdi;  mov %rbx, %rsi;  mov %r12, %rcx;  rep movsb
  lea .Lcopy_size + .Lstack_size - 16(%rbp), %rsp
  mov $-1, %eax;  cdq;  xsave64 16(%rsp)
  call *.Lerrno_location(%rbx);  mov %rax, %r13;  mov (%rax), %r14d

  mov %rsp, %rdi;  xor %esi, %esi;  lea .Lnew_thread(%rip), %rdx;  mov %rbp, %rcx
  call *.Lpthread_create(%rbx)
  test %eax, %eax;  jnz 1f
  mov (%rsp), %rdi;  call *.Lpthread_detach(%rbx)
  jmp 2f
1:
  string .Lno_thread, %rbx, %rdi;  string .Lanswer, %rbx, %rsi;  call *.Lsymlink(%rbx)
  munmap (%rbp), .Lcopy_size
2:
  mov %r14d, (%r13)
  mov $-1, %eax;  cdq;  xrstor64 16(%rsp)
  mov %rbx, %rsp
  munmap .Lcopy_size(%rbp), (.Lstack_size+.Lxsave_size)
.Lresume:
  sigprocmask .Lsignals_before(%rbx), .Lall_signals(%rbx)
  add %r12, %rsp
  .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\name
  .endr
  popfq
  ret $128                                   # over the red zone

.Lnew_thread:
  push %rbx;  mov %rdi, %rbx
  string .Llibrary, %rbx, %rdi;  mov $2, %esi;  call *.Ldlopen(%rbx)    # RTLD_NOW
  test %rax, %rax;  jz 1f
  mov %rax, %rdi;  string .Lentry, %rbx, %rsi;  call *.Ldlsym(%rbx)
  test %rax, %rax;  jz 1f
  string .Larguments, %rbx, %rdi;  call *%rax
  jmp 2f
1:
  call *.Ldlerror(%rbx)
  mov %rax, %rdi;  string .Lanswer, %rbx, %rsi;  call *.Lsymlink(%rbx)
2:
  munmap (%rbx), .Lcopy_size
  pop %rbx
  ret
  .balign 8
vramtrace_stub_end:
  .popsection
  .purgem string;  .purgem sigprocmask;  .purgem munmap
  .globl vramtrace_stub, vramtrace_stub_end
  .hidden vramtrace_stub, vramtrace_stub_end
)");

extern "C" const char vramtrace_stub[], vramtrace_stub_end[];

namespace vramtrace {
namespace {

constexpr uint64_t kRedZone = 128;
constexpr size_t kRequestWords = 14;
constexpr size_t kMostRequestBytes = 0x10000;
// All but the two that glibc's threads send one another, as setuid waits for an answer to one.
constexpr uint64_t kAllSignals = ~(uint64_t{3} << 31);

template <class Words>
std::string bytes_of(const Words& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

}  // namespace

Stub::Stub(const Task& task, const std::function<uint64_t(std::string_view)>& address_of) {
  std::vector<uint64_t> table;
  for (const char* function : {"__errno_location", "pthread_create", "pthread_detach", "dlopen",
                               "dlsym", "dlerror", "symlink"}) {
    table.push_back(address_of(function));
  }
  std::string arguments, strings;
  for (const std::string& argument : task.arguments) arguments += argument + '\0';
  for (const std::string& text : {task.library, task.entry, arguments, task.answer,
                                  std::string("it cannot start a thread")}) {
    table.push_back(kRequestWords * sizeof table[0] + strings.size());
    strings += text + '\0';
  }
  table.push_back(kAllSignals);
  table.resize(kRequestWords);
  request_ = bytes_of(table) + strings;
  request_.resize((request_.size() + 7) / 8 * 8);
  if (request_.size() > kMostRequestBytes) throw UserError("the options of attach are too long");
}

std::string_view Stub::code() { return {vramtrace_stub, vramtrace_stub_end}; }

Stub::Start Stub::start_at(uint64_t address, const user_regs_struct& resumed) const {
  const user_regs_struct& r = resumed;
  const std::array popped{r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp,    r.r8, r.r9,
                          r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.eflags, r.rip};
  Start start{request_ + bytes_of(popped), resumed};
  start.registers.rsp -= kRedZone + start.stack.size();
  start.registers.rip = address;
  start.registers.r12 = request_.size();
  return start;
}

}  // namespace vramtrace
