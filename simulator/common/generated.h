// Where hand-written code meets the C that GenerateApi.cmake writes. Each library has its own copy.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Set for the length of a call to a _ptsz or _ptds function.
extern __thread bool sim_per_thread_default_stream;

struct sim_status_name {
  int status;
  const char* name;
};

struct sim_proc_address {
  const char* name;
  int since_version;
  bool per_thread;
  int (*function)(void);
};

// One call of a driver function, as it begins and again as it returns.
struct sim_call {
  const char* name;
  const void* parameters;
  bool per_thread;
  bool has_returned;
  int result;
  unsigned long observers_data[2];
};
typedef void (*sim_call_function)(struct sim_call*);
extern sim_call_function sim_call_observer;

// All end with a null name. The rows of one function are adjacent, oldest first.
extern const struct sim_status_name sim_status_names[];
extern const struct sim_status_name sim_callback_ids[];
extern const struct sim_proc_address sim_proc_addresses[];

// A tool may define these, to tell its user where the simulator was no GPU. The second is called
// with a large number that was read back where a kernel may have been meant to write a count.
__attribute__((weak)) void vramtrace_simulator_refused_v1(const char* function, const void* caller);
__attribute__((weak)) void vramtrace_simulator_returned_stale_count_v1(unsigned long count);

#define SIM_TELL_OF_REFUSAL(function)                                          \
  (vramtrace_simulator_refused_v1                                              \
       ? vramtrace_simulator_refused_v1(function, __builtin_return_address(0)) \
       : (void)0)

// The runtime's refusal, which also sets the last error.
int sim_not_supported(void);

#ifdef __cplusplus
}
#endif
