#include "analyzer/launch/installation.h"

#include <algorithm>
#include <cstdlib>

#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// LD_PRELOAD has no way to quote these.
bool confuses_loader(const fs::path& path) {
  return path.native().find_first_of(" :;$") != std::string::npos;
}

}  // namespace

Installation::Installation()
    : libraries_(fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib") {
  if (!fs::exists(tracer())) {
    throw UserError("{} is missing: keep bin/ and lib/ side by side", tracer().string());
  }
  if (!confuses_loader(libraries_)) return;

  const fs::path parent = fs::temp_directory_path();
  const fs::path link =
      link_folder_.emplace(confuses_loader(parent) ? "/tmp" : parent).path() / "lib";
  fs::create_directory_symlink(libraries_, link);
  libraries_ = link;
}

fs::path Installation::tracer() const { return libraries_ / "libvramtrace.so"; }

fs::path Installation::simulator_folder() const { return libraries_ / "vramtrace" / "simulator"; }

std::vector<fs::path> Installation::simulator_libraries() const {
  std::vector<fs::path> libraries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(simulator_folder(), error)) {
    if (entry.path().stem().extension() == ".so") libraries.push_back(entry.path());
  }
  if (libraries.empty()) throw UserError("{} holds no simulator", simulator_folder().string());
  std::ranges::sort(libraries, std::greater());  // the newest CUDA first
  return libraries;
}

std::vector<fs::path> Installation::probes() const {
  const fs::path folder = libraries_ / "vramtrace" / "probes";
  std::error_code error;
  std::vector<fs::path> probes(fs::directory_iterator(folder, error), {});
  if (probes.empty()) throw UserError("{} holds no probes", folder.string());
  std::ranges::sort(probes);
  return probes;
}

}  // namespace vramtrace
