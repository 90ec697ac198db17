// Handlers for OpenCL's objects, which count while the program has a reference to them.
#pragma once

#include <type_traits>

#include "tracer/sources/opencl/api.h"

namespace vramtrace::opencl {

constexpr Resource object(std::string_view name) {
  return devices::object("OpenCL", Space::kOpenclObjects, name);
}

inline constexpr Resource kContext = object("context"), kQueue = object("command queue"),
                          kEvent = object("event"), kProgram = object("program"),
                          kKernel = object("kernel");

inline const Resource& kind_of(cl_context) { return kContext; }
inline const Resource& kind_of(cl_command_queue) { return kQueue; }
inline const Resource& kind_of(cl_event) { return kEvent; }
inline const Resource& kind_of(cl_program) { return kProgram; }
inline const Resource& kind_of(cl_kernel) { return kKernel; }

template <class Object>
void object_made(Object handle) {
  if (handle) guarded([&] { devices::made(kind_of(handle), device_of(handle), handle); });
}

template <class Object, class... Arguments>
struct Create {
  static Object handle(Object (*real)(Arguments...), Arguments... arguments) {
    Object made = real(arguments...);
    object_made(made);
    return made;
  }
};

template <class Result, class Object>
struct Retain {
  static Result handle(Result (*real)(Object), Object object) {
    const Result result = real(object);
    if (result == CL_SUCCESS) devices::retained(kind_of(object), object);
    return result;
  }
};

template <class Result, class Object>
struct Drop {
  static Result handle(Result (*real)(Object), Object object) {
    const RecordIndex release = devices::releasing(kind_of(object), object);
    return devices::released(release, real(object));
  }
};

// Any command. It hands out an event if it is given a place for one.
template <class Result, class... Arguments>
struct Enqueue {
  static Result handle(Result (*real)(Arguments...), Arguments... arguments) {
    const Result result = real(arguments...);
    const bool succeeded = std::is_pointer_v<Result> == (result != Result{});  // a mapping, or 0
    if (succeeded) (note_event(arguments), ...);
    return result;
  }

  template <class Argument>
  static void note_event([[maybe_unused]] Argument argument) {
    if constexpr (std::is_same_v<Argument, cl_event*>) {
      if (argument) object_made(*argument);
    }
  }
};

inline cl_int on_create_kernels(decltype(&clCreateKernelsInProgram) real, cl_program program,
                                cl_uint room, cl_kernel* kernels, cl_uint* count) {
  cl_uint own_count = 0;
  if (!count) count = &own_count;
  const cl_int result = real(program, room, kernels, count);
  if (result != CL_SUCCESS || !kernels) return result;
  for (cl_uint index = 0; index < *count; ++index) object_made(kernels[index]);
  return result;
}

}  // namespace vramtrace::opencl
