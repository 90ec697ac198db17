// The functions with which a client of CUPTI begins. The program's own profiler comes first.
#pragma once

#include <string_view>

namespace vramtrace::cupti {

bool begins_a_client(std::string_view symbol);

}  // namespace vramtrace::cupti
