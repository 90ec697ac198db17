// Catch2 and doctest number their tests' functions. These give them back their authors' names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace vramtrace {

// The scope of `function` that such a macro made up. Empty if there is none.
std::string_view generated_scope_of(std::string_view function);

// With that scope as TEST_CASE("its name"), by the macro at this line.
std::string as_written(std::string_view function, const std::string& file, uint32_t line);

std::optional<std::string_view> test_name_in(std::string_view function);

}  // namespace vramtrace
