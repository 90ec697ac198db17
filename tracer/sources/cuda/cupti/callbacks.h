// Sees the driver's calls through CUPTI's callbacks, for when it is too late to hook them: a
// runtime that has started holds its own pointers into the driver.
#pragma once

#include <string>

namespace vramtrace::cupti {

// Call it only once the driver has initialized. Returns why it could not, or nothing.
std::string subscribe(const void* driver_function, int driver_version);

// Leaves CUPTI to other tools again. Returns whether we had it.
bool unsubscribe();

}  // namespace vramtrace::cupti
