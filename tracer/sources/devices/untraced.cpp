#include "tracer/sources/devices/untraced.h"

#include <link.h>

#include <algorithm>
#include <string>
#include <vector>

#include "tracer/core/guard.h"
#include "tracer/core/import_table.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/runs/runs.h"
#include "tracer/sources/opencl/layer.h"
#include "tracer/sources/sycl/subscriber.h"

namespace vramtrace::devices {
namespace {

using Paths = std::vector<std::string>;

// How many libraries had been loaded at the last look of each kind.
struct Loads {
  std::atomic<uint64_t> noticed = 0;
  std::atomic<uint64_t> reported = 0;
};

bool has_loaded_more(std::atomic<uint64_t>& seen) {
  const uint64_t loads = count_libraries(&dl_phdr_info::dlpi_adds);
  return seen.exchange(loads) != loads;
}

bool is_named(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](auto each) { return base_name(path).starts_with(each); });
}

Paths loaded_if(auto is_wanted) {
  Paths found;
  for (const Library& library : loaded_libraries()) {
    if (is_wanted(library.path)) found.push_back(library.path);
  }
  return found;
}

Paths loaded(std::initializer_list<std::string_view> prefixes) {
  return loaded_if([&](std::string_view path) { return is_named(path, prefixes); });
}

void report(const std::string& path, const char* problem) {
  recorder().gap("untraced-runtime", std::string(base_name(path)) + problem);
}

bool is_opencl_driver(std::string_view path) {
  return is_named(path, {"libpocl.", "libigdrcl", "libintelocl", "libnvidia-opencl", "libamdocl",
                         "libRusticlOpenCL", "libMesaOpenCL"});
}

// These outlast the libraries that showed them.
constinit std::atomic<bool> lists_opencl_devices = false, may_make_opencl_context = false;

// As hwloc does for every MPI program. With no context, there is no memory.
bool only_lists_opencl_devices() {
  const auto is_client = [](std::string_view path) {
    return !is_named(path, {"libOpenCL"}) && !is_opencl_driver(path);
  };
  if (any_library_names("clGetPlatformIDs", is_client)) lists_opencl_devices = true;
  if (any_library_names("clCreateContext", is_client)) may_make_opencl_context = true;
  return lists_opencl_devices && !may_make_opencl_context;
}

// Many programs link an OpenCL loader and never call it. It loads a driver only once it is used.
// While it starts, it opens drivers before our layer, so then those prove nothing.
void check_opencl(bool may_be_starting) {
  const Paths drivers = loaded_if(is_opencl_driver);
  if (drivers.empty() || only_lists_opencl_devices()) return;
  bool is_explained = opencl::is_attached();
  for (const std::string& loader : loaded({"libOpenCL"})) {
    is_explained |= may_be_starting;
    const std::string content = read_file(loader);
    if (content.empty() || content.find("clInitLayer") != std::string::npos) continue;
    report(loader,
           " is an OpenCL loader without layers, so its allocations are not seen. Use ocl-icd "
           "2.3.0 or later, or Khronos's loader from April 2021 on.");
    is_explained = true;
  }
  if (is_explained) return;
  report(drivers.front(),
         " is an OpenCL driver that was started without our layer, so its allocations are not "
         "seen. Link the program to libOpenCL.so.1, and trace it from its start.");
}

void check_level_zero() {
  const Paths drivers = loaded({"libze_intel_gpu"});
  if (drivers.empty() || !loaded({"libze_loader"}).empty()) return;
  report(drivers.front(),
         " is a Level Zero driver that was loaded without the loader, so its allocations are not "
         "seen. Link the program to libze_loader.so.1.");
}

// Only this adapter keeps a pool. Without one, the layer beneath sees every block.
void check_sycl() {
  const Paths adapters = loaded({"libur_adapter_level_zero", "libpi_level_zero"});
  if (adapters.empty() || sycl::is_attached() || loaded({"libze_intel_gpu"}).empty()) return;
  report(adapters.front(),
         " keeps a pool for SYCL whose inside is not seen. Use SYCL 2025 or later, with its "
         "libxptifw.so, and leave XPTI_TRACE_ENABLE unset.");
}

void check_unsupported() {
  for (const std::string& path : loaded({"libamdhip64"})) {
    report(path, " was loaded. That is HIP, whose allocations are not traced.");
  }
  for (const std::string& path : loaded({"libnvidia-glcore", "libnvidia-eglcore"})) {
    report(path, " was loaded. That serves OpenGL and Vulkan, whose allocations are not traced.");
  }
}

[[gnu::constructor]] void watch_unloading() {
  before_dlclose = notice_untraced_runtimes;
  // A worker may end without destructors.
  call_around_run_ends([](Moment moment) {
    if (moment == Moment::kAfter) report_untraced_runtimes();
  });
  if (find_global("hipMalloc")) notice_untraced_runtimes();
}

[[gnu::destructor]] void report_at_exit() { guarded(report_untraced_runtimes); }

}  // namespace

void notice_untraced_runtimes() {
  guarded([] {
    if (!has_loaded_more(per_process<Loads>().noticed)) return;
    check_unsupported();
    check_opencl(true);
    check_level_zero();
  });
}

void note_opencl_context_lookup() { may_make_opencl_context = true; }

void report_untraced_runtimes() {
  const bool has_changed = may_make_opencl_context && lists_opencl_devices.exchange(false);
  if (!has_loaded_more(per_process<Loads>().reported) && !has_changed) return;
  check_unsupported();
  check_opencl(false);
  check_level_zero();
  check_sycl();
}

}  // namespace vramtrace::devices
