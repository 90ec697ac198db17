// A connection for GoogleTest's results that involves no network and no descriptor.
#pragma once

namespace vramtrace::googletest {

// What GoogleTest holds in place of a descriptor. It takes only -1 for a failure, and no test can
// close, reuse or inherit this one.
constexpr int kSocket = -0x76747263;

// The HOST:PORT that leads to kSocket. Null if GoogleTest's calls might not reach us, since it
// aborts when it cannot connect. Call it only from `guarded` work.
const char* socket_address(const void* googletest_code);

}  // namespace vramtrace::googletest
