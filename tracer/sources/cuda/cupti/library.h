// Whether to use CUPTI, and which copy. It is never linked: ours would displace the program's.
#pragma once

#include <string>

namespace vramtrace::cupti {

// Empty if it should be on. CUPTI serves one client, and other people's profiles come first.
std::string reason_to_stay_off();

// Null if there is none. `driver_function` is any address in the driver.
void* open_cupti(const void* driver_function, int driver_version);

}  // namespace vramtrace::cupti
