// A dead Python code object's address is soon reused, so its death must outdate whatever we
// remember by that address.
#pragma once

#include <cstdint>

namespace vramtrace::code_deaths {

// Starts counting, however many threads call it. `code_type` is PyCode_Type.
void watch(char* code_type);

// Returns a number that changes when this object dies, and seldom otherwise.
uint32_t remember(const void* code);

// Changes when any remembered object dies. After that, the others must be remembered anew.
uint32_t remembered_deaths();

}  // namespace vramtrace::code_deaths
