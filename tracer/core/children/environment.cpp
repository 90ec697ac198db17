#include "tracer/core/children/environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "proto/format.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/settings.h"
#include "tracer/core/system.h"
#include "tracer/core/variables.h"

namespace vramtrace::children {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD";
constexpr std::string_view kAsanOptions = "ASAN_OPTIONS";

struct Additions {
  std::string tracer;
  // Others read these, so they must be real variables. Our part comes before the program's.
  std::array<std::string, 2> lists;
  std::string all;  // the entry for kAdditionsVariable
};

constinit const Additions* additions = nullptr;

std::string_view name_of(std::string_view entry) { return entry.substr(0, entry.find('=')); }

const char* value_in(char* const* environment, std::string_view name) {
  char** entry = find_variable(environment, name);
  return entry ? *entry + name.size() + 1 : nullptr;
}

size_t count_of(char* const* environment) {
  size_t count = 0;
  while (environment && environment[count]) ++count;
  return count;
}

// With whatever else of our installation was preloaded, as the simulator is.
std::string libraries_to_preload(const std::string& tracer) {
  const std::string our_folder = tracer.substr(0, tracer.rfind('/')) + "/vramtrace/";
  std::string libraries = tracer;
  for (const std::string_view library : split(variable(kPreload), ':')) {
    if (library.starts_with(our_folder)) libraries.append(":").append(library);
  }
  return libraries;
}

Additions describe_additions() {
  Additions result{std::string(library_path_of(reinterpret_cast<void*>(tracer_path)))};
  if (!result.tracer.starts_with('/')) result.tracer = working_directory() + "/" + result.tracer;
  result.lists = {std::string(kPreload) + "=" + libraries_to_preload(result.tracer),
                  std::string(kAsanOptions) + "=verify_asan_link_order=0"};
  result.all = std::string(kAdditionsVariable) + "=";
  for (const std::string& list : result.lists) result.all += list + kAdditionSeparator;
  for (char* const* entry : {static_cast<char* const*>(environ), added_variables()}) {
    for (; entry && *entry; ++entry) {
      const std::string_view name = name_of(*entry);
      const bool is_in_force = variable(name).data() == *entry + name.size() + 1;
      if (name.starts_with("VRAMTRACE_") && name != kAdditionsVariable && is_in_force)
        result.all.append(*entry) += kAdditionSeparator;
    }
  }
  return result;
}

// Any copy of it will do. The loader splits at spaces too.
bool has_tracer(const char* preload) {
  for (std::string_view rest = preload ? preload : ""; !rest.empty();) {
    const std::string_view library = rest.substr(0, rest.find_first_of(": "));
    if (base_name(library) == base_name(additions->tracer)) return true;
    rest.remove_prefix(std::min(rest.size(), library.size() + 1));
  }
  return false;
}

void remove_entry(char** entry) {
  while ((entry[0] = entry[1])) ++entry;
}

void hide_additions() {
  char** listed = find_variable(environ, kAdditionsVariable);
  if (!listed) return;
  remove_entry(listed);
  for (const std::string_view name : {kPreload, kAsanOptions}) {
    char **ours = find_variable(added_variables(), name), **entry = find_variable(environ, name);
    if (!ours || !entry || !std::string_view(*entry).starts_with(*ours)) continue;
    const char* rest = *entry + strlen(*ours);
    if (!*rest) {
      remove_entry(entry);
    } else if (char* theirs = strdup((std::string(name) + "=" + (rest + 1)).c_str())) {
      *entry = theirs;
    }
  }
}

[[gnu::constructor]] void take_over_additions() {
  guarded([] {
    if (is_loaded_late()) return;
    settings();  // it makes the folder's path absolute
    additions = new Additions(describe_additions());
    hide_additions();
  });
}

}  // namespace

bool lacks_tracer(char* const* environment) {
  if (!additions || find_variable(environment, kAdditionsVariable)) return false;
  return !has_tracer(value_in(environment, kPreload)) ||
         (!settings().directory_is_default && !find_variable(environment, "VRAMTRACE_DIR")) ||
         (!settings().launcher_keys.empty() &&
          !find_variable(environment, format::kLauncherVariable));
}

size_t room_for_additions(char* const* environment) {
  size_t bytes = (count_of(environment) + additions->lists.size() + 2) * sizeof(char*);
  for (const std::string& list : additions->lists) {
    const char* theirs = value_in(environment, name_of(list));
    bytes += list.size() + (theirs ? strlen(theirs) : 0) + 2;
  }
  return bytes;
}

char* const* with_additions(char* const* environment, void* room) {
  const size_t count = count_of(environment);
  auto** entries = static_cast<char**>(room);
  char** end = std::copy_n(environment, count, entries);
  char* text = reinterpret_cast<char*>(end + additions->lists.size() + 2);
  for (const std::string& list : additions->lists) {
    char** theirs = find_variable(environment, name_of(list));
    *(theirs ? entries + (theirs - environment) : end++) = text;
    text = stpcpy(text, list.c_str());
    if (theirs) text = stpcpy(stpcpy(text, ":"), value_in(theirs, name_of(list)));
    ++text;
  }
  end[0] = const_cast<char*>(additions->all.c_str());
  end[1] = nullptr;
  return entries;
}

std::string quoted_for_shell(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) letter == '\'' ? quoted += "'\\''" : quoted += letter;
  return quoted + "'";
}

std::string additions_for_shell() {
  const auto assignment = [](std::string_view entry) {
    const std::string name(name_of(entry));
    return name + "=" + quoted_for_shell(entry.substr(name.size() + 1));
  };
  std::string words = assignment(additions->all);
  for (const std::string& list : additions->lists) {
    words.append(" ").append(assignment(list));
    if (const char* theirs = value_in(environ, name_of(list)))
      words.append(":").append(quoted_for_shell(theirs));
  }
  return words;
}

const char* tracer_path() { return additions->tracer.c_str(); }

}  // namespace vramtrace::children
