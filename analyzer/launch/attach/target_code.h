// The code that another process has loaded: its functions, its spare room and its threads' stacks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "analyzer/launch/attach/stopped_thread.h"

struct Dwfl;
struct Dwfl_Module;

namespace vramtrace {

// Each failure is a UserError.
class TargetCode {
 public:
  explicit TargetCode(int pid);

  // A function of the C library, or a sanitizer's stand-in for it.
  uint64_t address_of(std::string_view function);

  // Bytes after the end of a library's code, in its last page: executable, and never used.
  uint64_t find_padding(size_t bytes);

  // Whether the thread is outside the allocator and the loader, whose locks pthread_create takes.
  bool may_start_a_thread(const StoppedThread& thread);

 private:
  using Exports = std::map<std::string_view, uint64_t>;

  const Exports& exports_of(Dwfl_Module* module);
  bool is_critical(uint64_t address, bool is_in_mid_function);
  [[nodiscard]] bool is_the_loaded_file(Dwfl_Module* module) const;

  int pid_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  std::vector<Dwfl_Module*> lasting_;  // never unloaded, in the order in which the loader searches
  std::map<Dwfl_Module*, Exports> exports_;
};

}  // namespace vramtrace
