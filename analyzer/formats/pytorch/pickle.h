// A Python pickle, read as plain data. Nothing that it names is ever looked up or run.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "analyzer/formats/pytorch/input.h"

namespace vramtrace::imports {

// Containers and text are only referred to, so sharing copies nothing and nesting needs no
// recursion.
struct Value {
  enum class Type : uint8_t {
    kMissing,
    kNumber,  // an integer from 0 that fits in 64 bits
    kTrue,
    kText,
    kList,  // or a tuple or set
    kDict,
    kOther,
  };

  Type type = Type::kMissing;
  uint32_t size = 0;    // of text
  uint64_t number = 0;  // or the offset of text, or the identity of a container
};

class Pickle {
 public:
  // Protocols 2 to 5.
  explicit Pickle(Input& input);

  [[nodiscard]] Value root() const { return root_; }

  // Each gives nothing for a value of another type. A small pickle can refer to its parts so often
  // that a walk would never end, so these throw once they have done far more work than its size.
  [[nodiscard]] std::span<const Value> items(Value list) const;
  [[nodiscard]] Value field(Value dict, std::string_view key) const;
  [[nodiscard]] std::string_view text(Value value) const;

 private:
  class Machine;

  void spend(uint64_t work) const;

  std::string bytes_;
  std::deque<std::vector<Value>> containers_;  // a dict's keys and values alternate
  Value root_;
  mutable uint64_t work_ = 0;
};

}  // namespace vramtrace::imports
