#include "analyzer/util/names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace vramtrace {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)::";

// The length of "operator<<", "operator()" or "operator new" at the start of `text`, or 0.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kKeyword = "operator";
  if (!text.starts_with(kKeyword)) return 0;
  const std::string_view rest = text.substr(kKeyword.size());
  if (rest.starts_with("()") || rest.starts_with("[]")) return kKeyword.size() + 2;
  const size_t length =
      rest.starts_with(' ') ? rest.find_first_of("(<") : rest.find_first_not_of("<>=!+-*/%&|^~,");
  return kKeyword.size() + std::min(length, rest.size());
}

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), free);
  return text ? text.get() : symbol;
}

// Rust's symbols pass for C++'s, end in a hash, and escape what C++ cannot have. Empty for any
// other.
std::string rust_name(std::string_view symbol) {
  constexpr size_t kHash = 20;  // "17h", 16 digits and "E"
  symbol = symbol.substr(0, symbol.find(".llvm."));
  if (!symbol.starts_with("_ZN") || symbol.size() < kHash + 4 ||
      symbol.substr(symbol.size() - kHash, 3) != "17h")
    return "";
  std::string name = demangled(std::string(symbol.substr(0, symbol.size() - kHash)) + "E");
  for (const auto& [escape, letters] : {std::pair<std::string_view, const char*>("_$", "$"),
                                        {"..", "::"},
                                        {"$LT$", "<"},
                                        {"$GT$", ">"},
                                        {"$RF$", "&"},
                                        {"$C$", ","},
                                        {"$u20$", " "},
                                        {"$u7b$", "{"},
                                        {"$u7d$", "}"}}) {
    for (size_t at = 0; (at = name.find(escape, at)) != name.npos;)
      name.replace(at, escape.size(), letters);
  }
  return name;
}

}  // namespace

std::string without_signature(std::string_view text) {
  std::string name;
  size_t word = 0;  // where the last word outside brackets starts in `name`
  for (int depth = 0; !text.empty();) {
    size_t length = 1;
    if (text.starts_with(kAnonymous)) {
      length = kAnonymous.size();
    } else if (depth == 0 && operator_length(text) > 0) {
      length = operator_length(text);
      name += text.substr(0, length);
    } else if (text.starts_with(" const")) {
      length = 6;
    } else if (text[0] == '(' || text[0] == '<' || text[0] == '[') {
      ++depth;
    } else if (text[0] == ')' || text[0] == '>' || text[0] == ']') {
      depth = std::max(0, depth - 1);
    } else if (depth == 0 && text[0] == ' ') {
      if (text.size() > 1 &&
          (isalpha(text[1]) || text[1] == '_' || text.substr(1).starts_with(kAnonymous))) {
        word = name.size();  // all before was the return type
      }
    } else if (depth == 0 && text[0] != '&') {
      name += text[0];
    }
    text.remove_prefix(length);
  }
  return name.substr(word);
}

std::string readable_function(const char* symbol) {
  if (const std::string rust = rust_name(symbol); !rust.empty()) return rust;
  // No mangled or C name has these, but "f.isra.0" and "f@@VERSION" do.
  std::string name(symbol, strcspn(symbol, ".@"));
  if (!name.starts_with("_Z"))
    return name.starts_with("operator") ? name : name.substr(0, name.find('<'));
  return without_signature(demangled(name));
}

std::string readable_variable(const char* symbol) {
  std::string name = readable_function(symbol);
  const size_t last = name.rfind("::");
  return std::string_view(symbol).starts_with("_ZZ") && last != name.npos ? name.insert(last, "()")
                                                                          : name;
}

}  // namespace vramtrace
