#include "tracer/sources/cuda/cupti/library.h"

#include <cstdlib>
#include <vector>

#include "tracer/core/loader.h"
#include "tracer/core/per_process.h"
#include "tracer/core/settings.h"

namespace vramtrace::cupti {
namespace {

bool is_set(const char* variable) {
  const char* value = getenv(variable);
  return value && *value;
}

std::string folder_of(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}

}  // namespace

std::string reason_to_stay_off() {
  if (settings().cupti == "off") return "it was switched off";
  if (fork_generation > 0) return "it can hang in a forked child";
  if (settings().cupti == "on") return "";
  if (find_global("Py_IsInitialized")) return "it is left to Python's profilers";
  if (!find_loaded_library("libcupti").empty()) return "the program has loaded it for itself";
  if (is_set("CUDA_INJECTION64_PATH") || is_set("NV_COMPUTE_PROFILER_PERFWORKS_DIR") ||
      is_set("NV_SANITIZER_INJECTION_PORT_BASE")) {
    return "another tool is injected into CUDA";
  }
  return "";
}

void* open_cupti(const void* driver_function, int driver_version) {
  if (!settings().cupti_library.empty()) return open_library(settings().cupti_library);

  // A driver accepts the CUPTI of any older CUDA, and the program's own runtime is the best match.
  std::vector<std::string> names;
  for (int major = driver_version / 1000; major >= 12; --major) {
    names.push_back("libcupti.so." + std::to_string(major));
  }
  names.emplace_back("libcupti.so.11.8");
  const auto open_in = [&](const std::string& folder) -> void* {
    for (const std::string& name : names) {
      if (void* library = open_library(folder + name)) return library;
    }
    return nullptr;
  };

  if (void* library = open_in(folder_of(library_path_of(driver_function)) + "cupti/"))
    return library;
  if (const std::string resident = find_loaded_library("libcupti"); !resident.empty()) {
    return open_library(resident);
  }
  const std::string runtime = folder_of(find_loaded_library("libcudart"));
  const std::string toolkit = is_set("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
  const std::string wheel = runtime.empty() ? "" : runtime + "../../cuda_cupti/lib/";
  // The empty folder is the loader's own search.
  for (const std::string& folder :
       {runtime, wheel, std::string(), toolkit + "/lib64/", toolkit + "/extras/CUPTI/lib64/"}) {
    if (void* library = open_in(folder)) return library;
  }
  return nullptr;
}

}  // namespace vramtrace::cupti
