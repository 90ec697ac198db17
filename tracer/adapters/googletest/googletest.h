// Makes each test of GoogleTest a run.
//
// Told to stream its results, GoogleTest calls `write` just before it makes a test's fixture and
// just after it destroys it. That holds however it was linked, and whatever it prints.
#pragma once

namespace vramtrace::googletest {

// The value of GTEST_STREAM_RESULT_TO: the user's if there is one, and otherwise our own address.
const char* answer_getenv(const char* variable);

}  // namespace vramtrace::googletest
