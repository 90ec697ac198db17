// Quantities as people type and read them. Parsing throws a UserError that names `option`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace vramtrace {

// "4096", "2GB", "1.5 GiB". A bare K, M, G or T is binary.
uint64_t parse_size(const std::string& text, std::string_view option);

// "90s", "1.5 min", "250ms", "1h30m", in nanoseconds. A bare number is seconds.
uint64_t parse_duration(const std::string& text, std::string_view option);

std::string size_text(uint64_t bytes);                          // "16.25 MiB"
std::string count_text(uint64_t count, std::string_view noun);  // "1,024 blocks"
std::string number_text(uint64_t number);                       // "1,024"
std::string seconds_text(uint64_t nanoseconds);                 // "1.25 ms"

}  // namespace vramtrace
