#include "convert/quantize/sample_runner.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

#include "convert/quantize/synthetic.h"
#include "dnn/core/allocator.h"
#include "dnn/core/elements.h"
#include "lite/c_error.h"
#include "serialization/lowering/failure.h"

namespace tiercel::quantize {
namespace {

void RequireFinite(const tiercel_tensor* tensor, const char* name) {
  for (size_t i = 0; i < tiercel_tensor_item_count(tensor); ++i)
    RequireFinite(tiercel_tensor_item(tensor, i), name);
  const auto type = static_cast<DType>(tiercel_tensor_type(tensor));
  const bool on_host = std::strcmp(tiercel_tensor_device(tensor), "cpu") == 0;
  if (tiercel_tensor_kind(tensor) != TIERCEL_TENSOR || !IsFloat(type) || !on_host) return;
  const void* data = tiercel_tensor_data(tensor);
  const auto require = [&](int64_t offset, const Dims& position) {
    const double value = LoadScalar(data, type, offset).real;
    if (std::isfinite(value)) return;
    lowering::Throw(Error(StatusCode::kInvalidArgument,
                          "input '%s': expected finite values, found %s at %s", name,
                          std::isnan(value) ? "NaN" : "an infinity", DimsText(position).c_str()));
  };
  ForEachOffset(ShapeOf(tensor), tiercel_tensor_strides(tensor), require);
}

}  // namespace

SampleRunner::SampleRunner(const format::FileImage& image, int threads)
    : model_(nullptr, tiercel_model_free), session_(nullptr, tiercel_session_free) {
  constexpr std::align_val_t kAligned{kAlignment};
  auto* bytes = static_cast<std::byte*>(::operator new(image.size(), kAligned));
  image.CopyTo(bytes);
  tiercel_model_options options = {};
  options.struct_size = sizeof(options);
  options.precision = "fp32";
  options.threads = threads;
  tiercel_model* model = nullptr;
  const auto release = [](void* block) { ::operator delete(block, kAligned); };
  Check(tiercel_model_load_memory(bytes, image.size(), release, bytes, &options, &model));
  model_.reset(model);
  session_ = Start(0);
}

SampleRunner::Session SampleRunner::Start(uint64_t random_series) const {
  tiercel_session_options options = {};
  options.struct_size = sizeof(options);
  options.random_series = random_series;
  tiercel_session* session = nullptr;
  Check(tiercel_session_create(model_.get(), &options, &session));
  return {session, tiercel_session_free};
}

std::vector<OwnedTensor> SampleRunner::Run(const Sample& sample,
                                           const std::vector<std::string>& outputs,
                                           std::optional<uint64_t> random_series) {
  // What is missing here, the run reports.
  for (size_t i = 0; sample.tensors != nullptr && i < sample.count; ++i) {
    const tiercel_value_info* input = tiercel_model_input(model_.get(), i);
    const char* name = sample.names != nullptr ? sample.names[i] : input ? input->name : nullptr;
    if (name != nullptr && sample.tensors[i] != nullptr) RequireFinite(sample.tensors[i], name);
  }
  std::vector<const char*> names;
  for (const std::string& name : outputs) names.push_back(name.c_str());
  std::vector<tiercel_tensor*> made(names.size());
  std::vector<OwnedTensor> owned;
  owned.reserve(made.size());
  const Session fresh =
      random_series ? Start(*random_series) : Session(nullptr, tiercel_session_free);
  Check(tiercel_session_run((fresh ? fresh : session_).get(), sample.names, sample.tensors,
                            sample.count, names.data(), made.data(), made.size()));
  for (tiercel_tensor* tensor : made) owned.emplace_back(tensor, tiercel_tensor_free);
  return owned;
}

void Check(tiercel_error* error) {
  if (error != nullptr) lowering::Throw(FromCError(error));
}

void ForEachOffset(std::span<const int64_t> shape, const int64_t* strides,
                   FunctionRef<void(int64_t offset, const Dims& position)> visit) {
  if (std::ranges::count(shape, 0) != 0) return;
  Dims position(static_cast<int>(shape.size()), 0);
  for (int64_t offset = 0;;) {
    visit(offset, position);
    int axis = position.size() - 1;
    for (; axis >= 0 && ++position[axis] == shape[axis]; --axis) {
      offset -= strides[axis] * (shape[axis] - 1);
      position[axis] = 0;
    }
    if (axis < 0) return;
    offset += strides[axis];
  }
}

std::vector<std::pair<const char*, OwnedTensor>> SampleRunner::SyntheticInputs(
    unsigned draw) const {
  std::vector<std::pair<const char*, OwnedTensor>> inputs;
  NamedSizes named_sizes;
  for (size_t i = 0; const tiercel_value_info* info = tiercel_model_input(model_.get(), i); ++i) {
    const auto type = static_cast<DType>(info->type);
    // A run then says what is missing.
    if (info->may_be_left_out != 0 || info->rank < 0 || IsOpaque(type)) continue;
    const std::span usual(info->usual_shape, info->rank);
    std::vector shape(usual.begin(), usual.end());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      shape[axis] = GuessSize(usual, axis, info->dim_names[axis]);
      if (const char* name = info->dim_names[axis]; name[0] != '\0') {
        shape[axis] = named_sizes.emplace(name, shape[axis]).first->second;
      }
    }
    tiercel_tensor* tensor = nullptr;
    Check(tiercel_tensor_create(info->type, info->rank, shape.data(), &tensor));
    inputs.emplace_back(info->name, OwnedTensor(tensor, tiercel_tensor_free));
    using enum SyntheticKind;
    const auto kind = type == DType::kBool ? kBool
                      : IsFloat(type)      ? kFloat
                      : SizeOf(type) == 1  ? kByte
                                           : kInteger;
    int64_t next = 0;
    for (const double value : SyntheticValues(
             info->name, kind, shape, tiercel_tensor_element_count(tensor), named_sizes, draw)) {
      StoreScalar(tiercel_tensor_data(tensor), type, next++, {value, static_cast<int64_t>(value)});
    }
  }
  return inputs;
}

std::span<const int64_t> ShapeOf(const tiercel_tensor* tensor) {
  return {tiercel_tensor_shape(tensor), static_cast<size_t>(tiercel_tensor_rank(tensor))};
}

}  // namespace tiercel::quantize
