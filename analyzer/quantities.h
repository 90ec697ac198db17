// Quantities as people type them. Each throws a UserError that names `option`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace vramtrace {

// "4096", "2GB", "1.5 GiB". A bare K, M, G or T is binary.
uint64_t parse_size(const std::string& text, std::string_view option);

// "90s", "1.5 min", "250ms", "1h30m", in nanoseconds. A bare number is seconds.
uint64_t parse_duration(const std::string& text, std::string_view option);

}  // namespace vramtrace
