// What torch.cuda.memory._dump_snapshot writes.
#pragma once

#include "analyzer/formats/pytorch/history.h"
#include "analyzer/formats/pytorch/pickle.h"

namespace vramtrace::imports {

History read_snapshot(const Pickle& pickle);

}  // namespace vramtrace::imports
