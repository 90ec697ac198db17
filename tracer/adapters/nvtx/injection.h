// Attaches to each copy of NVTX in the process, in front of any other tool.
#pragma once

namespace vramtrace::nvtx {

constexpr const char* kToolVariable = "NVTX_INJECTION64_PATH";

// That variable's value: this library if there is an nvtx: spec or an extension is asking, and
// otherwise the true one.
const char* answer_getenv(const char* variable);

}  // namespace vramtrace::nvtx
