// The opcodes are those that Python's pickletools module documents.
#include "analyzer/formats/pytorch/pickle.h"

namespace vramtrace::imports {
namespace {

constexpr uint64_t kLargestPickle = UINT32_MAX;
constexpr uint64_t kMostValues = 1 << 28;
constexpr uint64_t kValuesForAny = 1 << 20;
constexpr size_t kDeepestNesting = 1000;

}  // namespace

class Pickle::Machine {
 public:
  explicit Machine(Pickle& pickle) : bytes_(pickle.bytes_), containers_(pickle.containers_) {}

  Value run() {
    for (uint64_t opcode; (opcode = read_number(1)) != '.';) execute(opcode);
    if (stack_.size() != 1 || !marks_.empty()) damaged();
    if (offset_ != bytes_.size()) throw BadInput("more data follows its pickle");
    return stack_.back();
  }

 private:
  using Type = Value::Type;

  void execute(uint64_t opcode) {
    switch (opcode) {
      case 0x80: return check_protocol(read_number(1));  // PROTO
      case 0x95: read(8); return;                        // FRAME
      case '(': return mark();                           // MARK
      case '0': return stack_.resize(last(1));           // POP
      case '1': return stack_.resize(take_mark());       // POP_MARK

      case 'N':                                        // NONE
      case 0x89: return push({Type::kOther});          // NEWFALSE
      case 'G': read(8); return push({Type::kOther});  // BINFLOAT

      case 0x88: return push({Type::kTrue});                      // NEWTRUE
      case 'K': return push({Type::kNumber, 0, read_number(1)});  // BININT1
      case 'M': return push({Type::kNumber, 0, read_number(2)});  // BININT2
      case 'J': return push_signed(4);                            // BININT
      case 0x8a: return push_signed(read_number(1));              // LONG1
      case 0x8b: return push_signed(read_number(4));              // LONG4

      case 0x8c:                                    // SHORT_BINUNICODE
      case 'U':                                     // SHORT_BINSTRING
      case 'C': return push_text(read_number(1));   // SHORT_BINBYTES
      case 'X':                                     // BINUNICODE
      case 'T':                                     // BINSTRING
      case 'B': return push_text(read_number(4));   // BINBYTES
      case 0x8d:                                    // BINUNICODE8
      case 0x8e:                                    // BINBYTES8
      case 0x96: return push_text(read_number(8));  // BYTEARRAY8

      case '}': return build(Type::kDict, last(0));               // EMPTY_DICT
      case ']':                                                   // EMPTY_LIST
      case ')':                                                   // EMPTY_TUPLE
      case 0x8f: return build(Type::kList, last(0));              // EMPTY_SET
      case 0x85:                                                  // TUPLE1
      case 0x86:                                                  // TUPLE2
      case 0x87: return build(Type::kList, last(opcode - 0x84));  // TUPLE3
      case 't':                                                   // TUPLE
      case 0x91: return build(Type::kList, take_mark());          // FROZENSET
      case 'a': return extend(Type::kList, last(1));              // APPEND
      case 'e':                                                   // APPENDS
      case 0x90: return extend(Type::kList, take_mark());         // ADDITEMS
      case 's': return extend(Type::kDict, last(2));              // SETITEM
      case 'u': return extend(Type::kDict, take_mark());          // SETITEMS

      case 0x94: return remember(memo_.size());   // MEMOIZE
      case 'q': return remember(read_number(1));  // BINPUT
      case 'r': return remember(read_number(4));  // LONG_BINPUT
      case 'h': return recall(read_number(1));    // BINGET
      case 'j': return recall(read_number(4));    // LONG_BINGET

      case 'c':   // GLOBAL
      case 0x93:  // STACK_GLOBAL
      case 'i':   // INST
      case 0x82:  // EXT1
      case 0x83:  // EXT2
      case 0x84:  // EXT4
      case 'P':   // PERSID
      case 'Q':   // BINPERSID
        throw BadInput(
            "its pickle names a class or function at byte {}, and is refused: a memory snapshot is "
            "plain data",
            offset_ - 1);
      default: damaged();
    }
  }

  [[noreturn]] void damaged() const {
    throw BadInput("its pickle is damaged at byte {}", offset_ - 1);
  }

  static void check_protocol(uint64_t protocol) {
    if (protocol < 2 || protocol > 5) {
      throw BadInput("it starts like a pickle of protocol {}, but only 2 to 5 are read", protocol);
    }
  }

  std::string_view read(uint64_t size) {
    if (size > bytes_.size() - offset_) throw BadInput("its pickle is cut short");
    offset_ += size;
    return bytes_.substr(offset_ - size, size);
  }

  static uint64_t little_endian(std::string_view bytes) {
    uint64_t number = 0;
    for (size_t place = bytes.size(); place-- > 0;) {
      number = number << 8 | static_cast<uint8_t>(bytes[place]);
    }
    return number;
  }

  uint64_t read_number(size_t size) { return little_endian(read(size)); }

  void count_values(uint64_t more) {
    if ((values_ += more) > kMostValues) {
      throw BadInput("its pickle has more than {} values", kMostValues);
    }
    // A container costs as much as two values. A snapshot has fewer than one for two bytes.
    if (values_ + 2 * containers_.size() > kValuesForAny + offset_ * 3 / 4) {
      throw BadInput("its pickle has far more values for its size than a snapshot does");
    }
  }

  void push(Value value) {
    count_values(1);
    stack_.push_back(value);
  }

  void push_signed(uint64_t size) {
    const std::string_view bytes = read(size);
    const bool negative = size > 0 && (bytes.back() & 0x80) != 0;
    const bool fits = size <= 8 || (size == 9 && bytes.back() == 0);
    push(fits && !negative ? Value{Type::kNumber, 0, little_endian(bytes)} : Value{Type::kOther});
  }

  void push_text(uint64_t size) {
    read(size);
    push({Type::kText, static_cast<uint32_t>(size), offset_ - size});
  }

  void mark() {
    if (marks_.size() == kDeepestNesting) {
      throw BadInput("its pickle is nested more than {} deep", kDeepestNesting);
    }
    marks_.push_back(stack_.size());
  }

  size_t take_mark() {
    if (marks_.empty()) damaged();
    const size_t start = marks_.back();
    marks_.pop_back();
    return start;
  }

  // Where the last `count` values start. They must lie above the innermost mark.
  [[nodiscard]] size_t last(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged();
    return stack_.size() - count;
  }

  void move_into(std::vector<Value>& container, size_t start) {
    container.insert(container.end(), stack_.begin() + static_cast<ptrdiff_t>(start), stack_.end());
    stack_.resize(start);
  }

  void build(Type type, size_t start) {
    move_into(containers_.emplace_back(), start);
    push({type, 0, containers_.size() - 1});
  }

  void extend(Type type, size_t start) {
    const bool key_without_value = type == Type::kDict && (stack_.size() - start) % 2 != 0;
    if (start == 0 || stack_[start - 1].type != type || key_without_value) damaged();
    move_into(containers_[stack_[start - 1].number], start);
  }

  void remember(uint64_t index) {
    if (index > offset_) damaged();  // picklers count up, and each entry takes a byte at least
    if (index >= memo_.size()) {
      count_values(index + 1 - memo_.size());
      memo_.resize(index + 1);
    }
    memo_[index] = stack_[last(1)];
  }

  void recall(uint64_t index) {
    if (index >= memo_.size() || memo_[index].type == Type::kMissing) damaged();
    push(memo_[index]);
  }

  std::string_view bytes_;
  std::deque<std::vector<Value>>& containers_;
  uint64_t offset_ = 0;
  uint64_t values_ = 0;
  std::vector<Value> stack_;
  std::vector<size_t> marks_;
  std::vector<Value> memo_;
};

Pickle::Pickle(Input& input) {
  for (std::string_view chunk; !(chunk = input.take()).empty();) {
    if (bytes_.size() + chunk.size() > kLargestPickle) throw BadInput("its pickle is over 4 GiB");
    bytes_ += chunk;
  }
  root_ = Machine(*this).run();
}

std::span<const Value> Pickle::items(Value list) const {
  if (list.type != Value::Type::kList) return {};
  spend(containers_[list.number].size());
  return containers_[list.number];
}

Value Pickle::field(Value dict, std::string_view key) const {
  if (dict.type != Value::Type::kDict) return {};
  const std::vector<Value>& entries = containers_[dict.number];
  spend(entries.size() / 2);
  for (size_t end = entries.size(); end > 0; end -= 2) {
    if (entries[end - 2].size == key.size() && text(entries[end - 2]) == key) {
      return entries[end - 1];
    }
  }
  return {};
}

std::string_view Pickle::text(Value value) const {
  if (value.type != Value::Type::kText) return {};
  spend(value.size / 32);
  return std::string_view(bytes_).substr(value.number, value.size);
}

void Pickle::spend(uint64_t work) const {
  constexpr uint64_t kWorkPerByte = 32, kWorkForAny = 1 << 20;
  if ((work_ += work) > kWorkForAny + kWorkPerByte * bytes_.size()) {
    throw BadInput("its pickle repeats its own parts far more often than a snapshot does");
  }
}

}  // namespace vramtrace::imports
