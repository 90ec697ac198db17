#include "analyzer/symbols/user_code.h"

#include <algorithm>
#include <initializer_list>
#include <span>

#include "analyzer/symbols/frameworks.h"
#include "analyzer/symbols/globs.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

using Words = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Words starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

bool is_cupy(std::string_view path) {
  return contains_any(path, {"-packages/cupy/", "-packages/cupyx/", "-packages/cupy_backends/"});
}

// Packages that stand between the user's code and OpenCL or SYCL.
bool is_device_package(std::string_view path) {
  return contains_any(path, {"-packages/pyopencl/", "-packages/pytools/", "-packages/cv2/",
                             "-packages/dpctl/", "-packages/dpnp/"});
}

// "libcudart" for ".../libcudart-45da57e3.so.12".
std::string_view library_name(std::string_view path) {
  const std::string_view name = base_name(path);
  return name.substr(0, name.find_first_of(".-"));
}

bool is_cuda_itself(std::string_view path) {
  const std::string_view name = library_name(path);
  return name == "libcuda" || name == "libcudart" || name == "libcupti";  // its callbacks
}

bool is_nvidia_library(std::string_view path) {
  return starts_with_any(library_name(path),
                         {"libcublas", "libcudnn", "libcufft", "libcufile", "libcupti", "libcurand",
                          "libcusolver", "libcusparse", "libcutensor", "libnccl", "libnpp",
                          "libnvinfer", "libnvJitLink", "libnvjpeg", "libnvrtc", "libnvshmem"});
}

bool is_device_runtime(std::string_view path) {
  return starts_with_any(library_name(path), {"libOpenCL", "libpocl", "libintelocl", "libigdrcl",
                                              "libsycl", "libur_", "libumf", "libxpti", "libze_",
                                              "libDPCTL", "libmkl_", "libonedal", "libopencv_"});
}

bool is_platform_module(std::string_view path) {
  const Words runtimes = {"libc",   "libpthread", "libstdc++", "libc++", "libgcc_s", "libgomp",
                          "libffi", "libdl",      "ld",        "python", "python3",  "libpython3"};
  const std::string_view name = library_name(path);
  return std::ranges::count(runtimes, name) > 0 || is_cuda_itself(path) ||
         is_nvidia_library(path) || starts_with_any(name, {"libc10", "libtorch", "libvramtrace"}) ||
         contains_any(path, {"/lib-dynload/"}) || is_cupy(path) || is_device_runtime(path) ||
         is_device_package(path);
}

// Library code that was compiled or linked into the user's own binary.
bool is_platform_code(const Frame& frame) {
  if (starts_with_any(frame.function,
                      {"std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "at::", "c10::",
                       "torch::", "rmm::", "sycl::", "__cuda", "libcudart_static", "__device_stub",
                       "nvtxMem", "vramtrace_pool_", "benchmark_uniq_", "_benchmark_"}) ||
      is_of_framework(frame)) {
    return true;
  }
  if (frame.file.empty()) {
    const bool like_api = frame.function.starts_with("cuda") && frame.function.size() > 4 &&
                          isupper(frame.function[4]);
    return like_api || frame.function == "_start";
  }
  return starts_with_any(frame.file, {"/usr/include/", "/usr/lib/", "/rustc/"}) ||
         starts_with_any(base_name(frame.file), {"cuda_runtime"}) ||
         contains_any(frame.file,
                      {"/include/c++/", "/include/thrust/", "/include/cub/", "/include/cuda/",
                       "/include/cccl/", "/include/ATen/", "/include/c10/", "/include/torch/",
                       "/include/pybind11/", "/include/nvtx3/", "/include/rmm/", "/include/sycl/",
                       "/include/CL/", "/include/opencv2/", "/include/vramtrace.h"});
}

Ownership python_ownership(std::string_view file) {
  if (is_installed(file)) {
    return contains_any(file, {"-packages/torch/"}) || is_cupy(file) || is_device_package(file)
               ? Ownership::kPlatform
               : Ownership::kInstalledPackage;
  }
  const bool standard =
      contains_any(file, {"/lib/python3.", "/lib64/python3.", "<frozen ",
                          "<generated: ", "<eval_with_key>", "<timeit-src>", "/torchinductor_"});
  return standard ? Ownership::kPlatform : Ownership::kUser;
}

Ownership work_out_ownership(const Frame& frame) {
  if (frame.python) return python_ownership(frame.file);
  if (frame.module.empty() || is_platform_module(frame.module) || is_platform_code(frame)) {
    return Ownership::kPlatform;
  }
  if (contains_any(frame.file, {"/.cargo/registry/", "/.cargo/git/", "/go/pkg/mod/"}))
    return Ownership::kInstalledPackage;
  if (is_installed(frame.module) || starts_with_any(frame.module, {"/usr/lib", "/lib"})) {
    return frame.file.empty() ? Ownership::kPlatform : Ownership::kInstalledPackage;
  }
  return frame.file.empty() ? Ownership::kUserWithoutLines : Ownership::kUser;
}

}  // namespace

bool is_installed(std::string_view path) {
  return contains_any(path, {"/site-packages/", "/dist-packages/"});
}

Ownership ownership_of(const Frame& frame) {
  return remembered(frame, [](const Frame& each) { return work_out_ownership(each); });
}

bool is_from_nvidia(std::string_view module) {
  return is_cuda_itself(module) || is_nvidia_library(module);
}

const Frame* caller_of_cuda(const CallStack& stack) {
  const auto caller = std::ranges::find_if_not(stack.frames, is_cuda_itself, &Frame::module);
  return caller == stack.frames.end() ? nullptr : &*caller;
}

bool is_inside_nvidia_library(const CallStack& stack) {
  const Frame* caller = caller_of_cuda(stack);
  return caller && is_nvidia_library(caller->module);
}

bool is_inside_xla(const CallStack& stack) {
  const Frame* caller = caller_of_cuda(stack);
  return caller && starts_with_any(base_name(caller->module),
                                   {"xla_cuda_plugin", "pjrt_c_api_gpu_plugin", "libtensorflow"});
}

bool is_state_of_decoding(const CallStack& stack) {
  const auto maker = std::ranges::find(stack.frames, true, &Frame::python);
  return maker != stack.frames.end() &&
         contains_any(maker->file, {"/transformers/cache_utils.py", "/transformers/generation/"});
}

bool is_parameter(const CallStack& stack) {
  return std::ranges::any_of(stack.frames, [](const Frame& each) {
    return (each.function.ends_with("__init__") || each.function.ends_with("_apply")) &&
           contains_any(each.file, {"/torch/nn/modules/"});
  });
}

bool is_concatenation(const CallStack& stack) {
  const std::span inner(stack.frames.data(), innermost_user_frame(stack));
  const auto concatenates = [](const Frame& each) {
    const Words names = {"at::_ops::cat::call", "concatenate", "stack", "vstack", "hstack"};
    return std::ranges::count(names, each.function) > 0;
  };
  const auto is_of_library = [](const Frame& each) {
    return each.function == "forward" || ownership_of(each) == Ownership::kInstalledPackage;
  };
  return std::ranges::any_of(inner, concatenates) && std::ranges::none_of(inner, is_of_library);
}

bool is_of_driver(const Frame& frame) {
  return remembered(frame, [](const Frame& each) {
    return is_cuda_itself(each.module) || contains_any(each.module, {"/vramtrace/simulator/"});
  });
}

bool lacks_its_caller(const CallStack& stack) {
  const Frame* caller = caller_of_cuda(stack);
  if (!caller) return false;
  const Words starters = {"libstdc++", "libc++", "libc", "libpthread"};  // of threads
  const bool allocates_too =
      caller->function.starts_with("nvbench::") || library_name(caller->module) == "libnvbench";
  return (is_of_framework(*caller) && !allocates_too) ||
         std::ranges::count(starters, library_name(caller->module)) > 0;
}

bool is_made_by_library(const CallStack& stack) {
  const auto caller = std::ranges::find_if_not(stack.frames, [](const Frame& each) {
    return is_cuda_itself(each.module) || is_device_runtime(each.module);
  });
  return caller != stack.frames.end() && !lacks_its_caller(stack) &&
         (is_platform_module(caller->module) || is_installed(caller->module) ||
          starts_with_any(caller->module, {"/usr/lib", "/lib"}));
}

const Frame* innermost_user_frame(const CallStack& stack) {
  if (stack.frames.empty()) return nullptr;
  std::pair<Ownership, const Frame*> nearest(Ownership::kPlatform, stack.frames.data());
  for (const Frame& frame : stack.frames) {
    nearest = std::min(nearest, {ownership_of(frame), &frame});
    if (nearest.first == Ownership::kUser) break;
  }
  if (nearest.first != Ownership::kPlatform) return nearest.second;
  // On a library's own thread, its line of Python says more than an address.
  const auto line = std::ranges::find_if(
      stack.frames, [](auto& each) { return each.python && is_installed(each.file); });
  return line == stack.frames.end() ? nearest.second : &*line;
}

std::vector<const Frame*> library_frames(const CallStack& stack) {
  std::vector<const Frame*> found;
  for (const Frame& frame : std::span(stack.frames.data(), innermost_user_frame(stack))) {
    if (!frame.python || !is_installed(frame.file)) continue;
    const bool is_package = ownership_of(frame) == Ownership::kInstalledPackage;
    if (is_package || found.empty()) found.insert(found.begin(), &frame);
    if (is_package) break;
  }
  return found;
}

}  // namespace vramtrace
