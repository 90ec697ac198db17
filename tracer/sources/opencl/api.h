// OpenCL's functions beneath our layer, and the questions that we ask of them.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <atomic>

#include "tracer/sources/devices/events.h"

namespace vramtrace::opencl {

// Of the first loader. Each passes a call to the object's own driver, so it serves for them all.
inline constinit std::atomic<const cl_icd_dispatch*> beneath = nullptr;

inline const cl_icd_dispatch& api() { return *beneath; }

template <class Answer, class Query, class Object>
Answer ask(Query query, Object object, cl_uint question) {
  Answer answer{};
  query(object, question, sizeof(Answer), &answer, nullptr);  // NOLINT(bugprone-sizeof-expression)
  return answer;
}

uint32_t device_of(cl_device_id device);
uint32_t device_of(cl_context context);  // its first
uint32_t device_of(cl_command_queue queue);
uint32_t device_of(cl_event event);
uint32_t device_of(cl_kernel kernel);
uint32_t device_of(cl_mem memory);
uint32_t device_of(cl_program program);

}  // namespace vramtrace::opencl
