#include "tools/serve/kserve.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <charconv>
#include <set>
#include <utility>

#include "tools/serve/json_text.h"
#include "tools/serve/request_json.h"
#include "tools/serve/tensor_codec.h"

namespace tiercel::serve::kserve {
namespace {

namespace json = boost::json;

[[noreturn]] void RefuseField(const char* key, json::kind kind, const std::string& found) {
  const char* expected = kind == json::kind::array    ? "an array"
                         : kind == json::kind::object ? "an object"
                         : kind == json::kind::bool_  ? "a boolean"
                         : kind == json::kind::int64  ? "an integer"
                                                      : "a string";
  throw Refusal(std::string("'") + key + "': expected " + expected + ", found " + found);
}

// Null if the field is missing or null.
const json::value* Optional(const json::value& parent, const char* key, json::kind kind) {
  if (!parent.is_object())
    throw Refusal(std::string("expected an object with '") + key + "', found " + Excerpt(parent));
  const json::value* value = parent.get_object().if_contains(key);
  if (value == nullptr || value->is_null()) return nullptr;
  if (value->kind() != kind) RefuseField(key, kind, Excerpt(*value));
  return value;
}

const json::value& Required(const json::value& parent, const char* key, json::kind kind) {
  const json::value* value = Optional(parent, key, kind);
  if (value == nullptr) RefuseField(key, kind, "none");
  return *value;
}

std::string Text(const json::value& parent, const char* key) {
  return std::string(Required(parent, key, json::kind::string).get_string());
}

const json::value* Parameter(const json::value& parent, const char* key, json::kind kind) {
  const json::value* parameters = Optional(parent, "parameters", json::kind::object);
  if (parameters == nullptr) return nullptr;
  // Ignoring one of these would give an answer that the client misreads.
  for (const char* unsupported : {"classification", "sequence_id", "shared_memory_region"}) {
    const json::value* value = parameters->get_object().if_contains(unsupported);
    if (value != nullptr && !value->is_null() && *value != 0 && *value != "")
      throw Refusal(std::string("the parameter '") + unsupported + "' is not supported");
  }
  return Optional(*parameters, key, kind);
}

bool Switch(const json::value& parent, const char* key, bool otherwise) {
  const json::value* value = Parameter(parent, key, json::kind::bool_);
  return value != nullptr ? value->get_bool() : otherwise;
}

Tensor::Dims ShapeOf(const json::value& tensor) {
  const json::value& sizes = Required(tensor, "shape", json::kind::array);
  Tensor::Dims shape;
  for (const json::value& size : sizes.get_array()) {
    if (!size.is_int64() || size.get_int64() < 0)
      throw Refusal("expected a shape of whole numbers, found " + Excerpt(sizes));
    shape.push_back(size.get_int64());
  }
  return shape;
}

// Takes its elements out of `data` or from the start of `binary`.
Tensor DecodeTensor(const json::value& tensor, std::vector<Elements>& data,
                    std::string_view& binary) {
  const tiercel_dtype type = ParseDatatype(Text(tensor, "datatype"));
  const Tensor::Dims shape = ShapeOf(tensor);
  const json::value* size = Parameter(tensor, "binary_data_size", json::kind::int64);
  if (size == nullptr) {
    const int64_t index = Required(tensor, "data", json::kind::array).at(0).as_int64();
    return FromJson(std::move(data.at(index)), type, shape);
  }
  const auto bytes = static_cast<size_t>(size->get_int64());
  if (bytes > binary.size()) {
    throw Refusal("expected " + Excerpt(*size) + " bytes of binary data, found " +
                  std::to_string(binary.size()));
  }
  return FromBinary(std::exchange(binary, binary.substr(bytes)).substr(0, bytes), type, shape);
}

size_t JsonSize(std::string_view body, std::string_view json_length) {
  if (json_length.empty()) return body.size();
  size_t size = 0;
  const char* end = json_length.data() + json_length.size();
  const auto [stop, error] = std::from_chars(json_length.data(), end, size);
  if (error == std::errc() && stop == end && size <= body.size()) return size;
  throw Refusal(std::string(kJsonLength) + ": expected 0 to " + std::to_string(body.size()) +
                ", found " + std::string(json_length.substr(0, 40)));
}

// An object that is still open.
std::string TensorFields(const std::string& name, tiercel_dtype type, const Tensor::Dims& shape) {
  return "{\"name\":" + Quoted(name) + ",\"datatype\":\"" + DatatypeOf(type) +
         "\",\"shape\":" + json::serialize(json::array(shape.begin(), shape.end()));
}

std::string DescribeValues(const std::string& model_name, const std::vector<ValueInfo>& values) {
  std::string list;
  for (const ValueInfo& value : values) {
    if (value.may_be_left_out) continue;
    if (!value.containers.empty() || DatatypeOf(value.type) == nullptr) {
      throw Error(TIERCEL_UNSUPPORTED,
                  model_name + ": '" + value.name + "': the protocol has no " +
                      (value.containers.empty() ? tiercel_dtype_name(value.type)
                                                : "sequences, maps or optionals"));
    }
    // The protocol cannot say that a rank is unknown.
    const Tensor::Dims shape = value.has_rank ? value.shape : Tensor::Dims{-1};
    list += (list.empty() ? "" : ",") + TensorFields(value.name, value.type, shape) + "}";
  }
  return "[" + list + "]";
}

}  // namespace

InferRequest DecodeRequest(std::string_view body, std::string_view json_length) {
  const size_t split = JsonSize(body, json_length);
  RequestJson message = ParseRequestJson(body.substr(0, split));
  std::string_view binary = body.substr(split);

  InferRequest request;
  for (const json::value& input : Required(message.root, "inputs", json::kind::array).get_array()) {
    const std::string name = Text(input, "name");
    try {
      request.inputs.push_back({name, DecodeTensor(input, message.data, binary)});
    } catch (const Refusal& refusal) {
      throw Refusal("input '" + name + "': " + refusal.what());
    }
  }
  std::ranges::sort(request.inputs, {}, &NamedTensor::name);
  const auto repeated = std::ranges::adjacent_find(request.inputs, {}, &NamedTensor::name);
  if (repeated != request.inputs.end())
    throw Refusal("input '" + repeated->name + "' is given twice");
  if (!binary.empty())
    throw Refusal(std::to_string(binary.size()) + " bytes of binary data belong to no input");

  request.binary_by_default = Switch(message.root, "binary_data_output", false);
  if (const json::value* outputs = Optional(message.root, "outputs", json::kind::array)) {
    std::set<std::string> names;
    for (const json::value& output : outputs->get_array()) {
      const WantedOutput wanted = {Text(output, "name"),
                                   Switch(output, "binary_data", request.binary_by_default)};
      if (names.insert(wanted.name).second) request.outputs.push_back(wanted);
    }
  }
  if (const json::value* id = Optional(message.root, "id", json::kind::string))
    request.id = std::string(id->get_string());
  return request;
}

Response EncodeResponse(const std::string& model_name, const InferRequest& request,
                        const NamedTensors& results, size_t limit) {
  Response response;
  std::string& body = response.body;
  body = "{\"model_name\":" + Quoted(model_name) + ",\"model_version\":" + Quoted(kModelVersion);
  if (request.id) body += ",\"id\":" + Quoted(*request.id);
  body += ",\"outputs\":[";
  std::string binary;
  bool has_binary = false;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [name, tensor] = results[i];
    body += (i == 0 ? "" : ",") + TensorFields(name, tensor.type(), tensor.shape());
    if (request.outputs.empty() ? request.binary_by_default : request.outputs[i].is_binary) {
      const size_t before = binary.size();
      AppendBinary(tensor, limit - std::min(limit, body.size()), binary);
      body +=
          ",\"parameters\":{\"binary_data_size\":" + std::to_string(binary.size() - before) + "}";
      has_binary = true;
    } else {
      AppendJson(tensor, limit - binary.size(), body += ",\"data\":");
    }
    body += '}';
  }
  body += "]}";
  if (has_binary) {
    response.content_type = "application/octet-stream";
    response.headers.emplace_back(kJsonLength, std::to_string(body.size()));
    body += binary;
  }
  return response;
}

Response DescribeServer() {
  return {kOk, "{\"name\":\"tiercel\",\"version\":" + Quoted(tiercel_version()) +
                   ",\"extensions\":[\"binary_tensor_data\"]}"};
}

Response DescribeModel(const std::string& name, const Model& model) {
  return {kOk, "{\"name\":" + Quoted(name) + ",\"versions\":[" + Quoted(kModelVersion) +
                   "],\"platform\":\"tiercel\",\"inputs\":" + DescribeValues(name, model.inputs()) +
                   ",\"outputs\":" + DescribeValues(name, model.outputs()) + "}"};
}

}  // namespace tiercel::serve::kserve
