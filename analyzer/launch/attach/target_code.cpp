#include "analyzer/launch/attach/target_code.h"

#include <elfutils/libdwfl.h>
#include <sys/uio.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "analyzer/symbols/globs.h"
#include "analyzer/util/names.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

const Globs kSanitizers = {"lib?san.so*", "libclang_rt.*"};
const Globs kCLibrary = {"libc.so*", "libc-2*", "libpthread[.-]*", "libdl[.-]*"};
const Globs kLoader = {"ld-*"};
// What holds a lock of the allocator or the loader while it calls other code, or sleeps.
const Globs kLockHolders = {
    "*alloc*",        "*free*", "*memalign*", "*mallinfo*",       "*mallopt",   "*fork",
    "pthread_create", "dl*",    "_dl*",       "_Z[nd][wal][mP]*", "*set*[ug]id"};

std::string_view path_of(Dwfl_Module* module) {
  return dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
}

bool is_one_of(const Globs& names, Dwfl_Module* module) {
  return any_matches(names, base_name(path_of(module)));
}

std::vector<Dwfl_Module*> modules_of(Dwfl* session) {
  std::vector<Dwfl_Module*> modules;
  const auto add = [](Dwfl_Module* module, void**, const char*, Dwarf_Addr, void* list) -> int {
    static_cast<std::vector<Dwfl_Module*>*>(list)->push_back(module);
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session, add, &modules, 0);
  return modules;
}

// Unwinding needs no debug information, and looking for it could ask a server.
constexpr Dwfl_Callbacks kLoadedFilesOnly = {
    .find_elf = dwfl_linux_proc_find_elf,
    .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                         GElf_Word, char**) { return -1; }};

}  // namespace

TargetCode::TargetCode(int pid) : pid_(pid), session_(dwfl_begin(&kLoadedFilesOnly), dwfl_end) {
  if (dwfl_linux_proc_report(session_.get(), pid) != 0 ||
      dwfl_report_end(session_.get(), nullptr, nullptr) != 0 ||
      dwfl_linux_proc_attach(session_.get(), pid, true) != 0) {
    throw UserError("cannot read the libraries of process {}", pid);
  }
  std::error_code ignored;
  const std::string program =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  const std::vector<Dwfl_Module*> modules = modules_of(session_.get());
  const auto add = [&](auto is_wanted) {
    for (Dwfl_Module* module : modules) {
      if (is_wanted(module) && is_the_loaded_file(module)) lasting_.push_back(module);
    }
  };
  add([&](Dwfl_Module* module) { return path_of(module) == program; });
  for (const Globs& names : {kSanitizers, kCLibrary, kLoader, Globs{"libcuda.so*"}}) {
    add([&](Dwfl_Module* module) { return is_one_of(names, module); });
  }
}

// In another container, the same path can lead to another file.
bool TargetCode::is_the_loaded_file(Dwfl_Module* module) const {
  Dwarf_Addr bias = 0, address = 0;
  const unsigned char* id = nullptr;
  const int size =
      dwfl_module_getelf(module, &bias) ? dwfl_module_build_id(module, &id, &address) : 0;
  if (size <= 0) return false;
  std::vector<unsigned char> loaded(size);
  const iovec ours{loaded.data(), loaded.size()};
  const iovec theirs{reinterpret_cast<void*>(address), loaded.size()};
  return process_vm_readv(pid_, &ours, 1, &theirs, 1, 0) == size &&
         std::equal(loaded.begin(), loaded.end(), id);
}

const TargetCode::Exports& TargetCode::exports_of(Dwfl_Module* module) {
  const auto [known, is_new] = exports_.try_emplace(module);
  const int count = is_new ? dwfl_module_getsymtab(module) : 0;
  for (int index = count > 0 ? dwfl_module_getsymtab_first_global(module) : 0; index < count;
       ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name && symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
      known->second.emplace(std::string_view(name, strcspn(name, "@")), address);
    }
  }
  return known->second;
}

uint64_t TargetCode::address_of(std::string_view function) {
  // The program's own function of that name need not be libc's, unless it has a sanitizer inside.
  for (Dwfl_Module* module : lasting_) {
    const Exports& exports = exports_of(module);
    const bool provides_libc =
        is_one_of(kCLibrary, module) || exports.contains("__interceptor_pthread_create");
    if (provides_libc && exports.contains(function)) return exports.at(function);
  }
  throw UserError(
      "cannot attach to process {}: its C library's {} was not found. Run vramtrace in its "
      "container",
      pid_, function);
}

uint64_t TargetCode::find_padding(size_t bytes) {
  constexpr uint64_t kPage = 4096, kAlignment = 16;
  for (Dwfl_Module* module : lasting_ | std::views::reverse) {
    Dwarf_Addr bias = 0;
    Elf* file = dwfl_module_getelf(module, &bias);
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(file, index, &segment); ++index) {
      if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X)) continue;
      const uint64_t end = bias + segment.p_vaddr + segment.p_memsz;
      const uint64_t start = (end + kAlignment - 1) / kAlignment * kAlignment;
      if (start + bytes <= (end + kPage - 1) / kPage * kPage) return start;
    }
  }
  throw UserError("cannot attach to process {}: its code has no spare room. Use vramtrace run",
                  pid_);
}

// At a call, only some functions hold a lock. Between calls, any of an allocator's library may.
bool TargetCode::is_critical(uint64_t address, bool is_in_mid_function) {
  Dwfl_Module* module = dwfl_addrmodule(session_.get(), address);
  if (!module) return false;
  if (is_one_of(kLoader, module)) return true;
  if (!is_one_of(kCLibrary, module) && !exports_of(module).contains("calloc")) return false;
  const char* function = dwfl_module_addrname(module, address);
  return is_in_mid_function || (function && any_matches(kLockHolders, function));
}

bool TargetCode::may_start_a_thread(const StoppedThread& thread) {
  struct Frame {
    Dwarf_Addr address = 0;
    bool was_interrupted = false;  // by us or by a signal, and so is not at a call
  };
  std::vector<Frame> stack;
  const auto add = [](Dwfl_Frame* state, void* list) -> int {
    constexpr size_t kMostFrames = 1000;
    auto& frames = *static_cast<std::vector<Frame>*>(list);
    Frame frame;
    if (!dwfl_frame_pc(state, &frame.address, &frame.was_interrupted)) return DWARF_CB_ABORT;
    frames.push_back(frame);
    return frames.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session_.get(), thread.id(), add, &stack);
  if (stack.size() < 2) return false;
  if (thread.is_asleep()) stack.front().was_interrupted = false;
  return std::ranges::none_of(stack, [&](const Frame& frame) {
    return is_critical(frame.address - (frame.was_interrupted ? 0 : 1), frame.was_interrupted);
  });
}

}  // namespace vramtrace
