#include "dnn/core/tensor_desc.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace tiercel {

int64_t ElementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

bool IsValidShape(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count)) return false;
  }
  return count <= kMaxElements;
}

TensorDesc TensorDesc::Dense(DType type, const Dims& shape) {
  TensorDesc desc{type, shape, shape};
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    desc.strides[axis] = stride;
    stride *= shape[axis];
  }
  return desc;
}

bool TensorDesc::IsDense() const {
  int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != stride) return elements() == 0;
    stride *= shape[axis];
  }
  return true;
}

TensorDesc Broadcasted(const TensorDesc& desc, const Dims& target) {
  TensorDesc result{desc.type, target, Dims(target.size(), 0)};
  const int added = target.size() - desc.rank();
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if (desc.shape[axis] != 1) result.strides[added + axis] = desc.strides[axis];
  }
  return result;
}

TensorDesc Transposed(const TensorDesc& desc, const Dims& permutation) {
  TensorDesc result = desc;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    result.shape[axis] = desc.shape[permutation[axis]];
    result.strides[axis] = desc.strides[permutation[axis]];
  }
  return result;
}

std::optional<TensorDesc> Reshaped(const TensorDesc& desc, const Dims& target) {
  TensorDesc result = TensorDesc::Dense(desc.type, target);
  if (desc.IsDense()) return result;
  // Each coalesced dimension is one evenly spaced run, which the target may split but not straddle.
  TensorDesc runs = desc;
  CoalesceDims({&runs, 1});
  int run = runs.rank() - 1;
  int64_t covered = 1;
  for (int axis = target.size() - 1; axis >= 0; --axis) {
    if (covered == runs.shape[run] && run > 0) {
      --run;
      covered = 1;
    }
    result.strides[axis] = runs.strides[run] * covered;
    covered *= target[axis];
    if (runs.shape[run] % covered != 0) return std::nullopt;
  }
  return result;
}

void CoalesceDims(std::span<TensorDesc> descs) {
  const Dims shape = descs[0].shape;
  int kept = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(descs, [&](const TensorDesc& desc) {
                          return desc.strides[kept - 1] == desc.strides[axis] * shape[axis];
                        });
    if (!merges) ++kept;
    for (TensorDesc& desc : descs) {
      desc.shape[kept - 1] = merges ? desc.shape[kept - 1] * shape[axis] : shape[axis];
      desc.strides[kept - 1] = desc.strides[axis];
    }
  }
  for (TensorDesc& desc : descs) {
    desc.shape.resize(kept);
    desc.strides.resize(kept);
    if (kept == 0) desc = TensorDesc::Dense(desc.type, {1});
  }
}

DimsText::DimsText(std::span<const int64_t> dims) {
  // An int64 and its separator take at most 22 characters, so kMaxRank of them always fit.
  const size_t shown = std::min<size_t>(dims.size(), kMaxRank);
  int length = std::snprintf(text_, sizeof(text_), "[");
  for (size_t i = 0; i < shown; ++i) {
    length += std::snprintf(text_ + length, sizeof(text_) - length, "%s%" PRId64,
                            i == 0 ? "" : ", ", dims[i]);
  }
  std::snprintf(text_ + length, sizeof(text_) - length, shown < dims.size() ? ", ...]" : "]");
}

}  // namespace tiercel
