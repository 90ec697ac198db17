#include "tracer/core/children/program.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "tracer/core/children/environment.h"
#include "tracer/core/launchers.h"
#include "tracer/core/system.h"
#include "tracer/core/variables.h"

namespace vramtrace::children {
namespace {

bool gains_privileges(const char* path) {
  struct stat file{};
  return stat(path, &file) == 0 &&
         ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
          (file.st_mode & S_ISGID && file.st_gid != getgid()) ||
          (getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0));
}

// With none that could load a GPU's driver, it is static or for another processor.
enum class Loader { kUsual, kNone, kOther };

Loader loader_of_elf(const Descriptor& file, const Elf64_Ehdr& header) {
  constexpr char kUsual[] = "/lib64/ld-linux-x86-64.so.2";
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) return Loader::kNone;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    char name[sizeof kUsual] = {};
    if (file.read_at(header.e_phoff + index * sizeof segment, &segment, sizeof segment) == 0) break;
    if (segment.p_type != PT_INTERP) continue;
    const bool is_usual = file.read_at(segment.p_offset, name, sizeof name) == sizeof name &&
                          memcmp(name, kUsual, sizeof name) == 0;
    return is_usual ? Loader::kUsual : Loader::kOther;
  }
  return Loader::kNone;
}

// What cannot be read or understood will not be started either, or will be given to a shell.
Loader loader_of(const char* path, int scripts = 0) {
  union {
    Elf64_Ehdr header;
    char text[256];
  } start{.text = {}};
  if (base_name(path).starts_with("ld-linux-x86-64")) return Loader::kUsual;
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  if (file.read_at(0, start.text, sizeof start.text - 1) == 0) return Loader::kUsual;
  if (memcmp(start.text, ELFMAG, SELFMAG) == 0) return loader_of_elf(file, start.header);
  if (memcmp(start.text, "#!", 2) != 0 || scripts == 4) return Loader::kUsual;
  char* interpreter = start.text + 2 + strspn(start.text + 2, " \t");
  interpreter[strcspn(interpreter, " \t\n")] = 0;
  return loader_of(interpreter, scripts + 1);
}

// The launcher is in another directory.
void report(format::News news, const char* path) {
  char absolute[PATH_MAX] = {};
  const bool is_relative =
      *path != '/' && strlen(path) < PATH_MAX - 2 && getcwd(absolute, PATH_MAX - strlen(path) - 1);
  if (is_relative) stpcpy(stpcpy(absolute + strlen(absolute), "/"), path);
  tell_launchers(news, is_relative ? absolute : path);
}

}  // namespace

bool should_follow(const char* path, char* const* environment) {
  if (!path || access(path, X_OK) != 0) return lacks_tracer(environment);
  if (gains_privileges(path)) return report(format::News::kPrivileged, path), false;
  if (!lacks_tracer(environment)) return false;
  const Loader loader = loader_of(path);
  if (loader == Loader::kUsual && access(tracer_path(), R_OK) == 0) return true;
  if (loader != Loader::kNone) report(format::News::kUnfollowable, path);
  return false;
}

bool should_follow_command(const char* name, char* const* environment) {
  if (!name || strchr(name, '/')) return should_follow(name, environment);
  char** entry = find_variable(environ, "PATH");
  for (std::string_view folders = entry ? *entry + 5 : "/bin:/usr/bin";;) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    char path[PATH_MAX];
    if (folder.size() + strlen(name) + 2 <= sizeof path) {
      stpcpy(stpcpy(path + folder.copy(path, folder.size()), folder.empty() ? "" : "/"), name);
      if (access(path, X_OK) == 0) return should_follow(path, environment);
    }
    if (folder.size() == folders.size()) return false;
    folders.remove_prefix(folder.size() + 1);
  }
}

}  // namespace vramtrace::children
