// Keeps credentials out of traces and reports, which CI jobs upload.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace {
namespace secrets {

inline constexpr std::string_view kMask = "***";
inline constexpr std::string_view kSpaces = " \t\r\n";

// Not <cctype>, which follows the traced program's locale.
inline bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
inline bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_in_name(char letter) {
  return is_upper(letter) || is_lower(letter) || is_digit(letter) || letter == '_' ||
         letter == '-' || letter == '.';
}

// "hf", "api" and "key" for "--hf.apiKey".
inline std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  for (char previous = 0; const char letter : name) {
    const bool goes_on = is_upper(previous) || (is_lower(previous) && is_lower(letter));
    if (is_upper(letter) || is_lower(letter)) {
      if (!goes_on) words.emplace_back();
      words.back() += static_cast<char>(letter | 0x20);
    }
    previous = letter;
  }
  return words;
}

inline bool is_secret(std::string_view name, std::string_view value = kMask) {
  using Words = std::initializer_list<std::string_view>;
  const Words endings = {"token",  "key",        "secret",     "password",     "passwd",
                         "cookie", "passphrase", "credential", "authorization"};
  const Words whole = {"auth", "pass", "pwd", "pw", "pat", "sig", "signature", "jwt", "creds"};
  const bool is_count = std::ranges::all_of(value, is_digit);  // as in --max-tokens=128
  return std::ranges::any_of(words_of(name), [&](std::string_view word) {
    if (std::ranges::count(whole, word) > 0) return true;
    if (word.ends_with('s') && !is_count) word.remove_suffix(1);
    return std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
  });
}

// An option does, and so does a setting such as aws_secret_access_key or model.token.
inline bool takes_next_word(std::string_view name) {
  const size_t last_part = name.find_last_of("._");
  return std::ranges::all_of(name, is_in_name) &&
         (name.starts_with('-') || (last_part != name.npos && is_secret(name.substr(last_part))));
}

inline size_t skip(std::string_view text, size_t place, std::string_view letters) {
  return std::min(text.size(), text.find_first_not_of(letters, place));
}

inline size_t up_to(std::string_view text, size_t place, std::string_view letters) {
  return std::min(text.size(), text.find_first_of(letters, place));
}

inline bool is_quote(char letter) { return letter == '"' || letter == '\''; }

// The place after the quote that closes the one at `start`.
inline size_t end_of_quoted(std::string_view text, size_t start) {
  size_t place = start + 1;
  while (place < text.size() && text[place] != text[start]) place += text[place] == '\\' ? 2 : 1;
  return std::min(text.size(), place + 1);
}

// As a shell or JSON would read it: `ends` do not count within quotes or brackets, or when escaped.
inline size_t end_of_value(std::string_view text, size_t place, std::string_view ends) {
  while (place < text.size() && ends.find(text[place]) == ends.npos) {
    place = is_quote(text[place]) ? end_of_quoted(text, place)
            : text[place] == '['  ? up_to(text, place, "]") + 1
                                  : place + (text[place] == '\\' ? 2 : 1);
  }
  return std::min(text.size(), place);
}

// What follows a name in NAME=VALUE, "NAME": VALUE, NAME: VALUE or NAME VALUE. Empty if none does.
inline std::string_view value_after(std::string_view text, std::string_view name) {
  constexpr std::string_view kBetweenWords = " \t\r\n\\";
  const size_t name_end = name.data() + name.size() - text.data();
  const size_t sign = skip(text, skip(text, name_end, "\\\"']"), " \t");
  const std::string_view rest = text.substr(sign);
  const bool is_field =
      rest.starts_with(':') && !rest.starts_with("://") && !rest.starts_with("::");
  const bool has_sign = is_field || rest.starts_with('=');
  const size_t start = has_sign ? skip(text, sign + 1, " \t") : skip(text, name_end, kBetweenWords);
  if (!has_sign && (start == name_end || !takes_next_word(name))) return {};
  if (text.substr(start).starts_with('=') || text.substr(start).starts_with("--")) return {};
  const char before = name.data() == text.data() ? ' ' : name.data()[-1];
  const size_t end = before == '?' || before == '&' ? up_to(text, start, "& \t\r\n\"'")
                     : !is_field                    ? end_of_value(text, start, kSpaces)
                     : sign > name_end              ? end_of_value(text, start, ",}\r\n")
                                                    : end_of_value(text, start, "\r\n");
  return text.substr(start, end - start);
}

inline std::string mask_values(std::string_view text) {
  std::string masked;
  size_t copied = 0;
  for (size_t place = 0; place < text.size(); ++place) {
    const size_t start = place;
    while (place < text.size() && is_in_name(text[place])) ++place;
    const std::string_view name = text.substr(start, place - start);
    const std::string_view value = is_secret(name) ? value_after(text, name) : "";
    if (value.empty() || !is_secret(name, value)) continue;
    place = value.data() - text.data();
    masked.append(text.substr(copied, place - copied)).append(kMask);
    copied = place += value.size();
  }
  return masked.append(text.substr(copied));
}

// A database's address may have no scheme, as in user:password@tcp(host)/name.
inline std::string mask_bare_login(const std::string& argument) {
  const size_t start = argument.find('=') < argument.find(':') ? argument.find('=') + 1 : 0;
  const size_t colon = argument.find(':', start), at = argument.rfind('@');
  const bool is_login =
      colon < at && at != argument.npos && up_to(argument, start, " \t\r\n/") > at;
  return is_login ? argument.substr(0, start).append(kMask).append(argument, at) : argument;
}

}  // namespace secrets

// Masks the user and password of each URL, and the secrets among its parameters.
inline std::string mask_urls(std::string_view text) {
  using namespace secrets;
  std::string masked;
  for (size_t scheme = 0; (scheme = text.find("://")) != text.npos;) {
    masked += text.substr(0, scheme + 3);
    text.remove_prefix(scheme + 3);
    std::string_view url = text.substr(0, std::min(up_to(text, 0, kSpaces), text.find("://")));
    text.remove_prefix(url.size());
    // A password may hold a slash, so a path begins only where there is no colon before it.
    const size_t path = up_to(url, 0, "/?");
    const size_t at = url.rfind('@', url.find(':') < path ? url.npos : path);
    if (at != url.npos) {
      masked += kMask;
      url.remove_prefix(at);
    }
    const size_t query = up_to(url, 0, "?#;");
    masked.append(url.substr(0, query)).append(mask_values(url.substr(query)));
  }
  return masked.append(text);
}

// An argument may be a whole script, as for `sh -c`.
inline std::vector<std::string> mask_arguments(const std::vector<std::string>& arguments) {
  using namespace secrets;
  std::vector<std::string> masked;
  for (std::string_view taker; const std::string_view argument : arguments) {
    const std::string_view name = argument.substr(0, argument.find('='));
    const std::string_view value = argument.substr(std::min(argument.size(), name.size() + 1));
    if (!argument.starts_with("--") && is_secret(taker, argument)) {
      masked.emplace_back(kMask);
      if (taker.ends_with("keys") || taker.ends_with("tokens") || taker.ends_with("secrets"))
        continue;
    } else if (!value.empty() && std::ranges::all_of(name, is_in_name) && is_secret(name, value)) {
      masked.push_back(std::string(name).append("=").append(kMask));
    } else {
      masked.push_back(mask_values(mask_bare_login(mask_urls(argument))));
    }
    taker = takes_next_word(argument) ? argument : "";
  }
  return masked;
}

}  // namespace vramtrace
