// What a program could do, going by the libraries that it needs and the functions that it imports.
#pragma once

#include <filesystem>

namespace vramtrace {

// Of a script, or a file that cannot be read, the worst is assumed.
struct Abilities {
  explicit Abilities(const std::filesystem::path& program);

  bool is_static = false;       // so it can load neither the tracer nor a driver
  bool may_load_driver = true;  // itself, or through a library that we do not know
  bool may_start_programs = true;
  bool is_open_ended = true;  // it names CUDA or OpenCL, or loads plug-ins, as sudo does

  [[nodiscard]] bool may_lead_to_gpu() const { return may_load_driver || may_start_programs; }
};

}  // namespace vramtrace
