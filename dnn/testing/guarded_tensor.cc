#include "dnn/testing/guarded_tensor.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "dnn/core/elements.h"

namespace tiercel::check {
namespace {

// Holds a stray row of any tile.
constexpr int64_t kGuardBytes = 4096;

}  // namespace

GuardedTensor::GuardedTensor(Device& device, const Operand& operand, std::byte poison)
    : device_(device), desc_(operand.desc) {
  const auto width = static_cast<int64_t>(SizeOf(desc_.type));
  int64_t before = 0;
  int64_t after = width;
  for (int axis = 0; axis < desc_.rank() && desc_.elements() > 0; ++axis) {
    const int64_t reach = (desc_.shape[axis] - 1) * desc_.strides[axis] * width;
    (reach < 0 ? before : after) += std::abs(reach);
  }
  origin_ = RoundUp(kGuardBytes + before, 2 * kAlignment) + static_cast<int64_t>(operand.alignment);
  image_.assign(origin_ + after + kGuardBytes, poison);
  if (desc_.elements() > 0) CoalesceDims({&desc_, 1});
}

template <class Visit>
void GuardedTensor::ForEachElement(Visit visit) const {
  const auto width = static_cast<int64_t>(SizeOf(desc_.type));
  const int64_t count = desc_.elements();
  Dims index(desc_.rank(), 0);
  for (int64_t i = 0, offset = 0; i < count; ++i) {
    visit(i, origin_ + offset * width);
    for (int axis = desc_.rank() - 1; axis >= 0; --axis) {
      offset += desc_.strides[axis];
      if (++index[axis] < desc_.shape[axis]) break;
      offset -= std::exchange(index[axis], 0) * desc_.strides[axis];
    }
  }
}

Status GuardedTensor::Upload(const reference::HostTensor* values) {
  if (values != nullptr) {
    const size_t width = SizeOf(desc_.type);
    std::vector<std::byte> stored(desc_.dense_bytes());
    ConvertElements(values->bytes.data(), values->type, stored.data(), desc_.type,
                    desc_.elements());
    ForEachElement([&](int64_t i, int64_t position) {
      std::memcpy(&image_[position], &stored[i * width], width);
    });
  }
  TIERCEL_TRY(memory_.Reserve(device_.memory(), image_.size()));
  return device_.Upload(memory_.data(), image_.data(), image_.size());
}

Status GuardedTensor::Compare(const std::vector<std::byte>& found) const {
  if (std::memcmp(found.data(), image_.data(), found.size()) == 0) return {};
  const int64_t position = std::ranges::mismatch(found, image_).in1 - found.begin();
  return Error(StatusCode::kInternal, "a stray write, %" PRId64 " bytes from its first element",
               position - origin_);
}

Status GuardedTensor::RequireUnchanged() const {
  std::vector<std::byte> found(image_.size());
  TIERCEL_TRY(device_.Download(found.data(), memory_.data(), found.size()));
  return Compare(found);
}

Result<reference::HostTensor> GuardedTensor::Download() const {
  std::vector<std::byte> found(image_.size());
  TIERCEL_TRY(device_.Download(found.data(), memory_.data(), found.size()));
  reference::HostTensor tensor = {
      desc_.type, {desc_.elements()}, std::vector<std::byte>(desc_.dense_bytes())};
  const size_t width = SizeOf(desc_.type);
  ForEachElement([&](int64_t i, int64_t position) {
    std::memcpy(&tensor.bytes[i * width], &found[position], width);
    std::memcpy(&found[position], &image_[position], width);
  });
  TIERCEL_TRY(Compare(found));
  return tensor;
}

}  // namespace tiercel::check
