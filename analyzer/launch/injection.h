// Makes a running process load the tracer, through gdb.
#pragma once

#include <string>

#include "analyzer/launch/target.h"

namespace vramtrace {

// The library, and the arguments of its vramtrace_attach_v1.
struct Injection {
  std::string library;
  std::string meeting_folder;
  std::string trace_folder;
  std::string run_specs;
  bool use_cupti;
};

// gdb has let go of the process when this returns, or throws a UserError that says what to do.
void inject(const Target& target, const std::vector<Target::Code>& code,
            const Injection& injection);

}  // namespace vramtrace
