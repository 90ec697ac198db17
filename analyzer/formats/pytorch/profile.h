// What torch.profiler's export_chrome_trace and tensorboard_trace_handler write.
#pragma once

#include "analyzer/formats/pytorch/history.h"
#include "analyzer/formats/pytorch/input.h"

namespace vramtrace::imports {

History read_profile(Input& input);

}  // namespace vramtrace::imports
