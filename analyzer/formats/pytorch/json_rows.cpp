#include "analyzer/formats/pytorch/json_rows.h"

#include <algorithm>
#include <cstdlib>
#include <istream>
#include <nlohmann/json.hpp>

namespace vramtrace::imports {
namespace {

constexpr size_t kDeepestJson = 200;
constexpr size_t kMostFields = 256;
constexpr size_t kLongestText = 4096;
constexpr size_t kLongestName = 256;  // with the keys around it, as it is copied for every value

class RowCollector final : public nlohmann::json::json_sax_t {
 public:
  RowCollector(Input& input, const std::function<void(std::string_view, const Row&)>& visit)
      : input_(input), visit_(visit) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool number_integer(int64_t number) override { return scalar(static_cast<long double>(number)); }
  bool number_unsigned(uint64_t number) override {
    return scalar(static_cast<long double>(number));
  }
  bool number_float(double, const std::string& text) override {
    return scalar(strtold(text.c_str(), nullptr));
  }
  bool string(std::string& text) override { return scalar(text.substr(0, kLongestText)); }

  bool key(std::string& key) override {
    input_.made_progress();
    name_.resize(open_.back().prefix_size);
    name_.append(key, 0, kLongestName - std::min(kLongestName, name_.size()));
    return true;
  }

  bool start_object(size_t) override {
    if (is_in_top_list()) {
      row_.clear();
      name_.clear();
      return open(&row_);
    }
    if (open_.empty()) return open(&document.fields);
    if (open_.back().row) name_ += '.';
    return open(open_.back().row);
  }

  bool end_object() override {
    open_.pop_back();
    if (is_in_top_list()) visit_(list_, row_);
    return true;
  }

  bool start_array(size_t) override {
    if (open_.size() == 1 && open_[0].row) {
      list_ = name_;
      if (document.lists.size() < kMostFields) document.lists.push_back(list_);
    }
    return open(nullptr);
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool parse_error(size_t position, const std::string&, const nlohmann::json::exception&) override {
    if (input_.was_read_past_end() && !open_.empty()) throw BadInput("its JSON is cut short");
    throw BadInput("its JSON is damaged at byte {}", position);
  }

  JsonDocument document;

 private:
  struct Open {
    Row* row;  // null for a list, and for all that lies in one which is not at the top
    size_t prefix_size;
  };

  [[nodiscard]] bool is_in_top_list() const {
    return open_.size() == 2 && open_[0].row && !open_[1].row;
  }

  bool open(Row* row) {
    if (open_.size() == kDeepestJson) {
      throw BadInput("its JSON is nested more than {} deep", kDeepestJson);
    }
    open_.push_back({row, name_.size()});
    return true;
  }

  bool scalar(Row::Scalar value) {
    if (!open_.empty() && open_.back().row) open_.back().row->set(name_, std::move(value));
    return true;
  }

  Input& input_;
  const std::function<void(std::string_view, const Row&)>& visit_;
  std::vector<Open> open_;
  std::string name_;
  std::string list_;
  Row row_;
};

}  // namespace

void Row::set(std::string name, Scalar value) {
  if (fields_.size() < kMostFields) fields_.emplace_back(std::move(name), std::move(value));
}

std::optional<long double> Row::number(std::string_view name) const {
  const long double* number = std::get_if<long double>(find(name));
  return number ? std::optional(*number) : std::nullopt;
}

std::string_view Row::text(std::string_view name) const {
  const std::string* text = std::get_if<std::string>(find(name));
  return text ? std::string_view(*text) : "";
}

const Row::Scalar* Row::find(std::string_view name) const {
  for (const auto& [each, value] : fields_) {
    if (each == name) return &value;
  }
  return nullptr;
}

JsonDocument read_json_rows(Input& input,
                            const std::function<void(std::string_view, const Row&)>& visit) {
  RowCollector collector(input, visit);
  std::istream stream(&input);
  nlohmann::json::sax_parse(stream, &collector);
  return std::move(collector.document);
}

}  // namespace vramtrace::imports
