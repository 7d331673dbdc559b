#include "serialization/huggingface/json.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "nlohmann/json.hpp"
#include "serialization/lowering/failure.h"

// Values are never copied or printed whole, since both recurse as deep as the file nests.

namespace tiercel::huggingface {
namespace {

using lowering::Invalid;
using nlohmann::json;

bool IsObject(const json& value) { return value.is_object(); }
bool IsText(const json& value) { return value.is_string(); }
bool IsCount(const json& value) {
  return value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX;
}
bool IsPositive(const json& value) {
  return value.is_number() && value.get<double>() > 0 && std::isfinite(value.get<float>());
}
template <bool (*kFits)(const json&)>
bool IsListOf(const json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(), kFits);
}

std::string Describe(const json* value) {
  constexpr size_t kLongest = 40;
  if (value == nullptr) return "none";
  if (value->is_structured()) return value->is_array() ? "another list" : "an object";
  return value->dump(-1, ' ', true).substr(0, kLongest);
}

std::shared_ptr<const json> ParseAny(std::string_view text) try {
  return std::make_shared<const json>(json::parse(text));
} catch (const json::parse_error& error) {
  Invalid("expected JSON in UTF-8, found a mistake at byte %zu", error.byte);
} catch (const json::out_of_range&) {
  Invalid("expected JSON, found a number that is too large");
}

}  // namespace

Object Object::Parse(std::string_view text) {
  const std::shared_ptr<const json> whole = ParseAny(text);
  if (!whole->is_object()) Invalid("expected a JSON object, found other JSON");
  return {whole, *whole};
}

std::vector<Object> Object::ParseList(std::string_view text) {
  const std::shared_ptr<const json> whole = ParseAny(text);
  if (!IsListOf<IsObject>(*whole)) Invalid("expected a list of JSON objects, found other JSON");
  std::vector<Object> items;
  for (const json& item : *whole) items.push_back({whole, item});
  return items;
}

Object Object::Over(const Object& defaults) const {
  Object joined = *this;
  joined.layers_.insert(joined.layers_.end(), defaults.layers_.begin(), defaults.layers_.end());
  return joined;
}

std::vector<std::string> Object::Keys() const {
  std::vector<std::string> keys;
  for (const auto& member : layers_.at(0)->items()) keys.push_back(member.key());
  return keys;
}

const json* Object::Find(std::string_view key) const {
  for (const auto& layer : layers_) {
    const auto found = layer->find(key);
    if (found != layer->end()) return found->is_null() ? nullptr : &*found;
  }
  return nullptr;
}

const json& Object::Get(std::string_view key, const char* expected,
                        bool (*fits)(const json&)) const {
  const json* value = Find(key);
  if (value != nullptr && fits(*value)) return *value;
  Invalid("expected %s as '%s', found %s", expected, std::string(key).c_str(),
          Describe(value).c_str());
}

const std::shared_ptr<const json>& Object::OwnerOf(std::string_view key) const {
  return *std::ranges::find_if(layers_, [&](auto& x) { return x->contains(key); });
}

Object Object::Child(std::string_view key) const {
  const json& value = Get(key, "an object", IsObject);
  return {OwnerOf(key), value};
}

std::vector<Object> Object::Children(std::string_view key) const {
  std::vector<Object> items;
  for (const json& item : Get(key, "a list of objects", IsListOf<IsObject>))
    items.push_back({OwnerOf(key), item});
  return items;
}

std::string Object::Text(std::string_view key) const { return Get(key, "text", IsText); }

std::string Object::Text(std::string_view key, const char* if_absent) const {
  return Has(key) ? Text(key) : if_absent;
}

std::vector<std::string> Object::Texts(std::string_view key) const {
  return Get(key, "a list of texts", IsListOf<IsText>);
}

bool Object::Flag(std::string_view key, bool if_absent) const {
  if (!Has(key)) return if_absent;
  return Get(key, "true or false", [](const json& x) { return x.is_boolean(); }).get<bool>();
}

double Object::Positive(std::string_view key) const {
  return Get(key, "a number above 0", IsPositive);
}

double Object::Positive(std::string_view key, double if_absent) const {
  return Has(key) ? Positive(key) : if_absent;
}

std::vector<double> Object::Positives(std::string_view key) const {
  return Get(key, "a list of numbers above 0", IsListOf<IsPositive>);
}

int64_t Object::Size(std::string_view key, int64_t least) const {
  const int64_t size = Get(key, "a whole number", IsCount);
  if (size >= least && size <= kMaxSize) return size;
  Invalid("expected '%s' to be from %" PRId64 " to %" PRId64 ", found %" PRId64,
          std::string(key).c_str(), least, kMaxSize, size);
}

std::vector<int64_t> Object::Counts(std::string_view key) const {
  return Get(key, "a list of whole numbers", IsListOf<IsCount>);
}

}  // namespace tiercel::huggingface
