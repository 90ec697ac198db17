#include <algorithm>

#include "analyzer/launch/orders/orders.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool is_path(const std::string& word) {
  const std::filesystem::path path = word.substr(0, word.find("::"));
  std::error_code absent;
  return !word.starts_with('-') &&
         (is_directory(path, absent) || (path.extension() == ".py" && exists(path, absent)));
}

// Its options, but for those that choose, shuffle or spread the tests.
void add_pytest_options(Words::const_iterator word, Words::const_iterator end, Words& command) {
  for (; word != end; ++word) {
    const bool is_last = word + 1 == end;
    const bool has_value =
        !is_last && !word[1].starts_with('-') && word->starts_with('-') &&
        word->find('=') == std::string::npos &&
        (!is_path(word[1]) || is_one_of(*word, {"--rootdir", "--ignore", "--confcutdir",
                                                "--basetemp", "--cov", "--deselect"}));
    const bool is_dropped =
        is_path(*word) || word->starts_with("--random") || word->starts_with("-n") ||
        word->starts_with("--dist") || word->starts_with("--numprocesses") ||
        (*word == "-p" && !is_last && word[1].find("random") != std::string::npos);
    if (!is_dropped) command.insert(command.end(), word, word + 1 + has_value);
    word += has_value;
  }
  command.insert(command.end(), {"-p", "no:randomly"});
}

}  // namespace

std::optional<Words> python_command_for(const Words& command, const Words& tests) {
  const auto runner = std::ranges::find_if(command, [](const std::string& word) {
    return is_one_of(base_name(word), {"pytest", "py.test", "unittest"});
  });
  if (runner == command.end()) return {};
  Words changed(command.begin(), runner + 1);
  if (*runner != "unittest") {
    if (!std::ranges::all_of(tests, is_path)) return {};
    add_pytest_options(runner + 1, command.end(), changed);
  }
  changed.insert(changed.end(), tests.begin(), tests.end());
  return changed;
}

}  // namespace vramtrace
