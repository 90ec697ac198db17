// Follows chosen code line by line, beside any debugger or coverage tool and unseen by it.
#pragma once

namespace vramtrace::python {

// For when the program is about to replace the calling thread's trace function.
void resume_stepping_soon();

}  // namespace vramtrace::python
