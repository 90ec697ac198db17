// Text for people, as a terminal should get it.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace vramtrace {

// Breaks each line that is wider, between words where it can, and keeps its indentation.
std::string wrapped(std::string_view text, size_t width);

// Cuts the starts off its longest words, as paths and tests' names say most at their ends.
std::string shortened(std::string line, size_t width);

// On a terminal it fits the width, and verdicts have colours unless NO_COLOR is set. Anywhere else
// it is `text` itself.
std::string fitted_to(FILE* stream, std::string_view text);

template <class... Arguments>
void show(FILE* stream, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fputs(fitted_to(stream, fmt::format(format, std::forward<Arguments>(arguments)...)).c_str(),
        stream);
}

}  // namespace vramtrace
