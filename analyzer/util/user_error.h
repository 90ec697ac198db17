#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace vramtrace {

// Wrong usage or unreadable input: one line for the user, and exit status 2.
class UserError : public std::runtime_error {
 public:
  template <class... Arguments>
  explicit UserError(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

// A file or folder that cannot be written, which need not stop a traced command.
class Unwritable : public UserError {
 public:
  using UserError::UserError;
};

}  // namespace vramtrace
