#include "convert/samples/tensors.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tiercel::io {
namespace {

constexpr auto kTypes = std::to_array<std::pair<tiercel_dtype, ElementType>>({
    {TIERCEL_BOOL, {ElementType::kBool, 1}},
    {TIERCEL_INT8, {ElementType::kSigned, 1}},
    {TIERCEL_INT16, {ElementType::kSigned, 2}},
    {TIERCEL_INT32, {ElementType::kSigned, 4}},
    {TIERCEL_INT64, {ElementType::kSigned, 8}},
    {TIERCEL_UINT8, {ElementType::kUnsigned, 1}},
    {TIERCEL_UINT16, {ElementType::kUnsigned, 2}},
    {TIERCEL_UINT32, {ElementType::kUnsigned, 4}},
    {TIERCEL_UINT64, {ElementType::kUnsigned, 8}},
    {TIERCEL_FLOAT16, {ElementType::kFloat, 2}},
    {TIERCEL_FLOAT32, {ElementType::kFloat, 4}},
    {TIERCEL_FLOAT64, {ElementType::kFloat, 8}},
    {TIERCEL_BFLOAT16, {ElementType::kBrainFloat, 2}},
});

ElementType FromLibrary(tiercel_dtype type, const std::string& name) {
  if (const std::optional<ElementType> found = FindElementType(type)) return *found;
  throw NoFileForm("'" + name + "' is " + tiercel_dtype_name(type) +
                   ", which no file here can hold");
}

tiercel_dtype ToLibrary(const Feed& feed) {
  for (const auto& [theirs, ours] : kTypes) {
    if (ours == feed.array.type) return theirs;
  }
  throw Failure(feed.file + ": expected real numbers for input '" + feed.name + "', found " +
                feed.array.type.Name());
}

}  // namespace

std::optional<ElementType> FindElementType(tiercel_dtype type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

std::vector<TensorInfo> DescribeInputs(const Model& model,
                                       const std::vector<std::string>& arguments) {
  std::vector<TensorInfo> inputs;
  std::optional<std::set<std::string>> named;
  for (const ValueInfo& value : model.inputs()) {
    if (value.may_be_left_out) {
      if (!named) named = NamesIn(arguments);
      if (!named->contains(value.name)) continue;
    }
    if (!value.containers.empty())
      throw NoFileForm("input '" + value.name +
                       "' is a sequence, an optional or a map, which no file here can hold");
    TensorInfo input{value.name, FromLibrary(value.type, value.name), {}, value.usual_shape};
    for (size_t axis = 0; axis < value.shape.size(); ++axis) {
      input.dimensions.push_back({value.shape[axis], value.dim_names[axis]});
    }
    if (!value.has_rank) input.dimensions.emplace_back();
    inputs.push_back(std::move(input));
  }
  return inputs;
}

NamedTensors ToTensors(const Model& model, const std::vector<Feed>& feeds) {
  NamedTensors tensors;
  for (const Feed& feed : feeds) {
    tensors.push_back({feed.name, model.CreateTensor(ToLibrary(feed), feed.array.shape)});
    tensors.back().tensor.Write(feed.array.bytes.data(), feed.array.bytes.size());
  }
  return tensors;
}

std::vector<NamedArray> ToArrays(const NamedTensors& tensors) {
  std::vector<NamedArray> arrays;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.kind() != TIERCEL_TENSOR)
      throw NoFileForm("output '" + name +
                       "' is a sequence, an optional or a map, which no file here can hold");
    Array array{FromLibrary(tensor.type(), name), tensor.shape(),
                std::string(tensor.byte_count(), 0)};
    tensor.Read(array.bytes.data(), array.bytes.size());
    arrays.push_back({name, std::move(array)});
  }
  return arrays;
}

}  // namespace tiercel::io
