#include "tracer/sources/opencl/api.h"

#include <vector>

#include "tracer/sources/opencl/opencv.h"

namespace vramtrace::opencl {

uint32_t device_of(cl_device_id device) {
  if (!device) return devices::latest_ordinal();
  return devices::ordinal_of(device, [&] {
    char name[256] = "", vendor[64] = "";
    api().clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof vendor - 1, vendor, nullptr);
    if (has_prefix(vendor, "Intel")) uses_intel_device = true;
    api().clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, nullptr);
    return devices::Description{
        name, ask<cl_ulong>(api().clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE)};
  });
}

uint32_t device_of(cl_context context) {
  size_t bytes = 0;
  api().clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &bytes);
  std::vector<cl_device_id> all(bytes / sizeof(void*) + 1);
  api().clGetContextInfo(context, CL_CONTEXT_DEVICES, bytes, all.data(), nullptr);
  return device_of(all.front());
}

uint32_t device_of(cl_command_queue queue) {
  return device_of(ask<cl_device_id>(api().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE));
}

uint32_t device_of(cl_event event) {
  return device_of(ask<cl_context>(api().clGetEventInfo, event, CL_EVENT_CONTEXT));
}

uint32_t device_of(cl_kernel kernel) {
  return device_of(ask<cl_context>(api().clGetKernelInfo, kernel, CL_KERNEL_CONTEXT));
}

uint32_t device_of(cl_mem memory) {
  return device_of(ask<cl_context>(api().clGetMemObjectInfo, memory, CL_MEM_CONTEXT));
}

uint32_t device_of(cl_program program) {
  return device_of(ask<cl_context>(api().clGetProgramInfo, program, CL_PROGRAM_CONTEXT));
}

}  // namespace vramtrace::opencl
