// The callbacks of CUPTI's driver domain.
#pragma once

#include <cupti_callbacks.h>

namespace sim {

// A new subscriber starts with no call enabled. Null ends the subscription.
void deliver_calls_to(CUpti_CallbackFunc callback, void* user_data);

bool enable_call(CUpti_CallbackId id, bool enable);  // false if there is no such id
void enable_all_calls(bool enable);

}  // namespace sim
