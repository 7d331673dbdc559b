#include "convert/quantize/samples.h"

#include <algorithm>
#include <cstring>

namespace tiercel::quantize {
namespace {

// Some hundreds of images.
constexpr size_t kMaxBytes = size_t{512} << 20;

size_t BytesOf(const tiercel_tensor* tensor) {
  if (tiercel_tensor_kind(tensor) == TIERCEL_TENSOR)
    return tiercel_tensor_element_count(tensor) * tiercel_dtype_size(tiercel_tensor_type(tensor));
  size_t bytes = 0;
  for (size_t i = 0; i < tiercel_tensor_item_count(tensor); ++i)
    bytes += BytesOf(tiercel_tensor_item(tensor, i));
  return bytes;
}

}  // namespace

KeptSample::KeptSample(const Sample& sample, std::vector<OwnedTensor> exact)
    : KeptSample(sample, std::nullopt) {
  exact_ = std::move(exact);
  for (const OwnedTensor& output : exact_) bytes_ += BytesOf(output.get());
}

KeptSample::KeptSample(const Sample& sample, std::optional<Rows> rows) {
  for (size_t i = 0; i < sample.count; ++i) {
    if (sample.names != nullptr) names_.push_back(Copy(sample.names[i]));
    const tiercel_tensor* input = sample.tensors[i];
    tensors_.push_back(input != nullptr ? Copy(input, rows) : nullptr);
    if (input != nullptr) bytes_ += BytesOf(tensors_.back());
  }
}

const char* KeptSample::Copy(const char* text) {
  return text != nullptr ? texts_.emplace_back(text).c_str() : nullptr;
}

const tiercel_tensor* KeptSample::Copy(const tiercel_tensor* tensor, std::optional<Rows> rows) {
  tiercel_tensor* copy = nullptr;
  if (const tiercel_kind kind = tiercel_tensor_kind(tensor); kind != TIERCEL_TENSOR) {
    std::vector<const tiercel_tensor*> items(tiercel_tensor_item_count(tensor));
    for (size_t i = 0; i < items.size(); ++i)
      items[i] = Copy(tiercel_tensor_item(tensor, i), std::nullopt);
    Check(tiercel_tensor_create_container(kind, items.data(), items.size(), &copy));
    return owned_.emplace_back(copy, tiercel_tensor_free).get();
  }
  const tiercel_dtype type = tiercel_tensor_type(tensor);
  const auto size = static_cast<int64_t>(tiercel_dtype_size(type));
  const int64_t* strides = tiercel_tensor_strides(tensor);
  std::vector<int64_t> shape(ShapeOf(tensor).begin(), ShapeOf(tensor).end());
  if (rows) shape[0] = rows->count;
  const int64_t start = rows ? rows->first * strides[0] : 0;
  Check(tiercel_tensor_create(type, static_cast<int32_t>(shape.size()), shape.data(), &copy));
  owned_.emplace_back(copy, tiercel_tensor_free);
  const auto* from = static_cast<const std::byte*>(tiercel_tensor_data(tensor));
  auto* to = static_cast<std::byte*>(tiercel_tensor_data(copy));
  ForEachOffset(shape, strides, [&](int64_t offset, const Dims&) {
    std::memcpy(to, from + (start + offset) * size, size);
    if (type == TIERCEL_STRING) {
      auto* text = reinterpret_cast<const char**>(to);
      *text = Copy(*text);
    }
    to += size;
  });
  return copy;
}

std::optional<std::pair<KeptSample, KeptSample>> KeptSample::Halves() const {
  const auto rows_of = [](const tiercel_tensor* tensor) {
    const bool is_array = tensor != nullptr && tiercel_tensor_kind(tensor) == TIERCEL_TENSOR;
    return is_array && !ShapeOf(tensor).empty() ? ShapeOf(tensor)[0] : 0;
  };
  const int64_t rows = tensors_.empty() ? 0 : rows_of(tensors_[0]);
  if (rows < 2 || std::ranges::count(tensors_, rows, rows_of) != std::ssize(tensors_))
    return std::nullopt;
  const int64_t first = rows - rows / 2;
  return std::pair(KeptSample(inputs(), Rows{0, first}),
                   KeptSample(inputs(), Rows{first, rows - first}));
}

Sample KeptSample::inputs() const {
  return {names_.empty() ? nullptr : names_.data(), tensors_.data(), tensors_.size()};
}

std::vector<KeptSample> SampleStore::AddNext(KeptSample sample) {
  samples_.push_back(std::move(sample));
  ++offered_;
  size_t bytes = 0;
  for (const KeptSample& kept : samples_) bytes += kept.bytes();
  if (samples_.size() <= most_samples_ && (bytes <= kMaxBytes || samples_.size() == 1)) return {};
  std::vector<KeptSample> halves[2];
  for (size_t i = 0; i < samples_.size(); ++i) halves[i % 2].push_back(std::move(samples_[i]));
  samples_ = std::move(halves[0]);
  stride_ *= 2;
  return std::move(halves[1]);
}

}  // namespace tiercel::quantize
