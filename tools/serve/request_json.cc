#include "tools/serve/request_json.h"

#include <array>
#include <bit>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>
#include <optional>
#include <utility>

#include "tools/serve/response.h"

namespace tiercel::serve {
namespace {

namespace json = boost::json;
using boost::system::error_code;
using Kind = Elements::Kind;

constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxValues = size_t{1} << 16;
constexpr size_t kTensorDepth = 3;  // The request, its list of inputs, and an input.

// A handler for json::basic_parser, which names its members.
class Handler {
 public:
  static constexpr size_t max_object_size = kMaxValues;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = json::string::max_size();
  static constexpr size_t max_string_size = json::string::max_size();

  explicit Handler(bool has_tensors) : has_tensors_(has_tensors) { tree_.reset(); }
  RequestJson Release() { return {tree_.release(), std::move(data_)}; }

  static bool on_document_begin(error_code&) { return true; }
  static bool on_document_end(error_code&) { return true; }
  static bool on_number_part(json::string_view, error_code&) { return true; }
  static bool on_comment_part(json::string_view, error_code&) { return true; }
  static bool on_comment(json::string_view, error_code&) { return true; }

  bool on_object_begin(error_code&) {
    if (in_data()) throw Refusal("'data': expected elements, found an object");
    ++depth_;
    return true;
  }
  bool on_object_end(size_t size, error_code&) {
    --depth_;
    Tree().push_object(size);
    return true;
  }

  bool on_array_begin(error_code&) {
    if (in_data()) {
      ++data_depth_;
    } else if (depth_ == kTensorDepth && follows_data_key_) {
      data_.emplace_back();
      data_depth_ = 1;
      leaf_depth_.reset();
      sizes_ = {};
    } else {
      ++depth_;
    }
    return true;
  }
  bool on_array_end(size_t size, error_code&) {
    if (in_data()) {
      RequireSame(sizes_.at(data_depth_), size);
      if (--data_depth_ > 0) return true;
      Tree().push_int64(std::ssize(data_) - 1);
      Tree().push_array(1);
    } else {
      --depth_;
      Tree().push_array(size);
    }
    return true;
  }

  bool on_key_part(json::string_view part, size_t /*size*/, error_code&) {
    text_.append(part);
    return true;
  }
  bool on_key(json::string_view part, size_t /*size*/, error_code&) {
    Tree().push_key(text_.append(part));
    follows_data_key_ = has_tensors_ && text_ == "data";
    text_.clear();
    return true;
  }

  bool on_string_part(json::string_view part, size_t size, error_code& error) {
    return on_key_part(part, size, error);
  }
  bool on_string(json::string_view part, size_t /*size*/, error_code&) {
    text_.append(part);
    // Tensors' names and strings end at one. A text for a tokenizer has a size.
    if (has_tensors_ && text_.find('\0') != std::string::npos)
      throw Refusal("expected strings with no zero byte, found one");
    if (in_data()) {
      AddLeaf(Kind::kString, data_.back().strings.size());
      data_.back().strings.append(text_).push_back('\0');
    } else {
      Tree().push_string(text_);
    }
    text_.clear();
    return true;
  }

  bool on_int64(int64_t value, json::string_view, error_code&) {
    in_data() ? AddLeaf(Kind::kSigned, static_cast<uint64_t>(value)) : Tree().push_int64(value);
    return true;
  }
  bool on_uint64(uint64_t value, json::string_view, error_code&) {
    in_data() ? AddLeaf(Kind::kUnsigned, value) : Tree().push_uint64(value);
    return true;
  }
  bool on_double(double value, json::string_view, error_code&) {
    in_data() ? AddLeaf(Kind::kReal, std::bit_cast<uint64_t>(value)) : Tree().push_double(value);
    return true;
  }
  bool on_bool(bool value, error_code&) {
    in_data() ? AddLeaf(Kind::kBool, value ? 1 : 0) : Tree().push_bool(value);
    return true;
  }
  bool on_null(error_code&) {
    in_data() ? AddLeaf(Kind::kNull, 0) : Tree().push_null();
    return true;
  }

 private:
  bool in_data() const { return data_depth_ > 0; }

  // For adding one more value or key.
  json::value_stack& Tree() {
    if (++value_count_ > kMaxValues) {
      throw Refusal("expected at most " + std::to_string(kMaxValues) +
                    (has_tensors_ ? " values outside 'data'" : " values"));
    }
    follows_data_key_ = false;
    return tree_;
  }

  static void RequireSame(std::optional<size_t>& first, size_t found) {
    if (first.value_or(found) != found)
      throw Refusal("'data': expected a flat or evenly nested array, found a ragged one");
    first = found;
  }

  void AddLeaf(Kind kind, uint64_t bits) {
    RequireSame(leaf_depth_, data_depth_);
    data_.back().kinds.push_back(kind);
    data_.back().bits.push_back(bits);
  }

  bool has_tensors_;
  json::value_stack tree_;
  size_t value_count_ = 0;
  size_t depth_ = 0;
  std::string text_;
  bool follows_data_key_ = false;

  std::vector<Elements> data_;
  size_t data_depth_ = 0;
  std::optional<size_t> leaf_depth_;
  std::array<std::optional<size_t>, kMaxDepth + 1> sizes_;  // Of the arrays at each depth.
};

RequestJson Parse(std::string_view text, bool has_tensors) {
  json::parse_options options;
  options.max_depth = kMaxDepth;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  json::basic_parser<Handler> parser(options, has_tensors);
  error_code error;
  const size_t read = parser.write_some(false, text.data(), text.size(), error);
  if (!error && read < text.size()) error = json::error::extra_data;
  if (error)
    throw Refusal("the body is not JSON: " + error.message() + " at byte " + std::to_string(read));
  return parser.handler().Release();
}

}  // namespace

json::value Elements::At(size_t index) const {
  switch (kinds[index]) {
    case Kind::kSigned:
      return static_cast<int64_t>(bits[index]);
    case Kind::kUnsigned:
      return bits[index];
    case Kind::kReal:
      return std::bit_cast<double>(bits[index]);
    case Kind::kBool:
      return bits[index] != 0;
    case Kind::kString:
      return strings.c_str() + bits[index];
    default:
      return nullptr;
  }
}

RequestJson ParseRequestJson(std::string_view text) { return Parse(text, true); }

json::value ParsePlainJson(std::string_view text) { return Parse(text, false).root; }

}  // namespace tiercel::serve
