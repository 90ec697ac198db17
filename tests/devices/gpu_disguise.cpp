// An OpenCL layer that calls every device a GPU, so that libraries take their GPU paths on a CPU.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>

namespace {

cl_icd_dispatch beneath, ours;

cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                    cl_device_id* devices, cl_uint* count) {
  if (!(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT))) return CL_DEVICE_NOT_FOUND;
  return beneath.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

cl_int describe(cl_device_id device, cl_device_info question, size_t room, void* answer,
                size_t* bytes) {
  const cl_int result = beneath.clGetDeviceInfo(device, question, room, answer, bytes);
  if (result == CL_SUCCESS && question == CL_DEVICE_TYPE && answer) {
    *static_cast<cl_device_type*>(answer) = CL_DEVICE_TYPE_GPU;
  }
  return result;
}

}  // namespace

cl_int clGetLayerInfo(cl_layer_info question, size_t, void* answer, size_t* bytes) {
  if (question != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (answer) *static_cast<cl_layer_api_version*>(answer) = CL_LAYER_API_VERSION_100;
  if (bytes) *bytes = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* our_entries,
                   const cl_icd_dispatch** table) {
  *our_entries = std::min<cl_uint>(entries, sizeof ours / sizeof(void*));
  memcpy(&beneath, target, *our_entries * sizeof(void*));
  ours = beneath;
  ours.clGetDeviceIDs = list_devices;
  ours.clGetDeviceInfo = describe;
  *table = &ours;
  return CL_SUCCESS;
}

// Newer loaders want these two instead.
extern "C" cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch* target,
                                            cl_uint* our_entries, const cl_icd_dispatch** table,
                                            const cl_properties*) {
  return clInitLayer(entries, target, our_entries, table);
}

extern "C" cl_int clDeinitLayer() { return CL_SUCCESS; }
