#include "tests/bench/null_pytorch.h"

void c10::reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device) {}
