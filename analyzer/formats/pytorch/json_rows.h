// Streams a JSON document as flat rows, so that a file of gigabytes is never held whole.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analyzer/formats/pytorch/input.h"

namespace vramtrace::imports {

// The numbers and strings of an object and of the objects inside it, named as in "args.Bytes".
class Row {
 public:
  // A long double holds every 64-bit address, and the nanoseconds of a date.
  using Scalar = std::variant<long double, std::string>;

  void set(std::string name, Scalar value);
  void clear() { fields_.clear(); }

  [[nodiscard]] std::optional<long double> number(std::string_view name) const;
  [[nodiscard]] std::string_view text(std::string_view name) const;  // empty if there is none

 private:
  [[nodiscard]] const Scalar* find(std::string_view name) const;

  std::vector<std::pair<std::string, Scalar>> fields_;
};

struct JsonDocument {
  Row fields;
  std::vector<std::string> lists;  // the names of those at its top
};

// Calls `visit` for each object in a list at the document's top, with that list's name.
JsonDocument read_json_rows(Input& input,
                            const std::function<void(std::string_view, const Row&)>& visit);

}  // namespace vramtrace::imports
