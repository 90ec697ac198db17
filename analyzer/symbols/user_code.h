// Tells the user's own code from that of the libraries under it.
#pragma once

#include "analyzer/symbols/call_stack.h"

namespace vramtrace {

// The nearest to the user first.
enum class Ownership {
  kUser,
  kUserWithoutLines,  // their binary, but it has no debug information here
  kInstalledPackage,  // theirs only if nothing else is, as when an installed package's tests run
  kPlatform,          // CUDA, PyTorch, and the C++ and Python runtimes
};

Ownership ownership_of(const Frame& frame);

// Whether the file belongs to an installed Python package.
bool is_installed(std::string_view path);

// The innermost frame outside the CUDA driver and runtime, or null.
const Frame* caller_of_cuda(const CallStack& stack);

// Whether the call to CUDA came from a library such as cuBLAS or NCCL.
bool is_inside_nvidia_library(const CallStack& stack);

// Whether it came from XLA or TensorFlow, whose streams, events and code are their own business.
bool is_inside_xla(const CallStack& stack);

// Whether Transformers made it to hold the tokens so far, or their keys and values.
bool is_state_of_decoding(const CallStack& stack);

// Whether a PyTorch layer's constructor made it, or Module.to() and its like.
bool is_parameter(const CallStack& stack);

// Whether the user's line called torch.cat, torch.stack or their like.
bool is_concatenation(const CallStack& stack);

// Of CUDA's driver or runtime, or of the simulator that stands in for them.
bool is_of_driver(const Frame& frame);

// Whether the function that called CUDA did so last, by a jump, and so left no frame.
bool lacks_its_caller(const CallStack& stack);

// Whether the call for memory came from a library's file, and not from one of the user's.
bool is_made_by_library(const CallStack& stack);

// The innermost frame of the user's own code, or the nearest thing to it. Null for no frames.
const Frame* innermost_user_frame(const CallStack& stack);

// Under the user's line of Python: the innermost frame of an installed package, and of PyTorch or
// the like.
std::vector<const Frame*> library_frames(const CallStack& stack);

bool is_from_nvidia(std::string_view module);

}  // namespace vramtrace
