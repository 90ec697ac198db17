// Eight runs of the OpenCL scenario that the argument names.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <vramtrace.h>

#include <cstdio>
#include <map>
#include <string>

namespace {

cl_device_id device;
cl_context context;
cl_command_queue queue;
const char* source = "kernel void nothing() {}";
const cl_image_format kFormat{CL_RGBA, CL_UNSIGNED_INT8};
const cl_image_desc kShape{
    .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 8};
const cl_buffer_region kRegion{0, 128};

void balanced() {
  cl_mem buffer = clCreateBuffer(context, 0, 1000, nullptr, nullptr);
  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &kRegion, nullptr);
  clRetainMemObject(buffer);
  clReleaseMemObject(buffer);
  clReleaseMemObject(buffer);
  clReleaseMemObject(part);
  clReleaseMemObject(clCreateImage(context, 0, &kFormat, &kShape, nullptr, nullptr));
  clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, 300, 0));

  void* shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 300, 0);
  cl_event event = nullptr;
  clEnqueueSVMFree(queue, 1, &shared, nullptr, nullptr, 0, nullptr, &event);
  clRetainEvent(event);
  clReleaseEvent(event);
  clFinish(queue);
  clReleaseEvent(event);
  clReleaseProgram(clCreateProgramWithSource(context, 1, &source, nullptr, nullptr));
  clReleaseCommandQueue(clCreateCommandQueueWithProperties(context, device, nullptr, nullptr));
}

void sub_buffer() {
  cl_mem parent = clCreateBuffer(context, 0, 4096, nullptr, nullptr);  // leaks: sub_buffer
  clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &kRegion, nullptr);
  clReleaseMemObject(parent);
}

void image() {
  clCreateImage(context, 0, &kFormat, &kShape, nullptr, nullptr);  // leaks: image
}

void svm() {
  clSVMAlloc(context, CL_MEM_READ_WRITE, 300, 0);  // leaks: svm
}

void event() {
  cl_event marker = nullptr;
  clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker);  // leaks: event
  clRetainEvent(marker);
  clFinish(queue);
  clReleaseEvent(marker);
}

void program() {
  clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);  // leaks: program
}

void command_queue() {
  clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);  // leaks: command_queue
}

void refused() {
  balanced();
  if (!clCreateBuffer(context, 0, size_t{1} << 50, nullptr, nullptr)) exit(1);
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> scenarios = {
      {"balanced", balanced}, {"sub_buffer", sub_buffer},
      {"image", image},       {"svm", svm},
      {"event", event},       {"program", program},
      {"refused", refused},   {"command_queue", command_queue}};
  cl_platform_id platform = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS) return 2;
  cl_device_type type = 0;
  char name[256] = "";
  clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, nullptr);
  printf("%s %s", type & CL_DEVICE_TYPE_GPU ? "GPU" : "CPU", name);

  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  for (int count = 0; count < 8; ++count) {
    const vramtrace::Run run("step");
    scenarios.at(arguments[1])();
  }
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
