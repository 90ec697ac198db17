// Streams CUPTI's memory records into the trace, as a second witness to the hooks.
// Call these only from `guarded` work.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramtrace::cupti {

// Call it once the driver has initialized, and not before: some versions crash without one.
// Records whether CUPTI is on, and if not, why.
void start(const void* driver_function, int driver_version);

bool is_on();

// Call it before a library is opened with RTLD_DEEPBIND.
void watch_unhooked_calls();

// Stops for good, as the program is about to use CUPTI, which serves one client.
void give_way();

void stop(std::string_view reason);

// Around a call that may begin or end a context. CUPTI then reports the device's other blocks too,
// as that context maps or unmaps them.
enum class Change { kNewContext, kTeardown };
uint64_t begin_change(Change change);
void end_change(Change change, uint64_t start, bool happened);

// Tell of each recorded allocation or free of CUDA memory, with the time from before its call.
uint64_t time_of_call();  // needs no guard, and is 0 if CUPTI needs no telling
void tell_of_call(uint64_t address, bool free, uint64_t start);

// CUPTI keeps records until a buffer is full. These two do nothing if it is off.
void flush();
void finish();

}  // namespace vramtrace::cupti
