#pragma once

#include <cstdint>

namespace tiercel {

// Consecutive steps that a backend may run as one kernel. Each member but the last has one output,
// whose only use is as the next member's input 0. Files store the numbers.
enum class GroupKind : uint8_t {
  kInvertedResidual = 1,    // Pointwise Conv, depthwise Conv, pointwise Conv.
  kDepthwisePointwise = 2,  // Depthwise Conv, pointwise Conv.
  // A Norm over the last dimension or a Map of two tensors, then a MatMul or BlockMatMul.
  kRowsGemm = 3,
  kQuantizedResult = 4,  // Norm or Attention, then a Map of that alone to an 8-bit type.
  kQuantizedCopy = 5,    // Norm, then such a Map. It is open.
  kGroupNormMap = 6,     // GroupNorm, then a Map of the same shape: its affine and activation.
};
inline bool IsValid(GroupKind kind) {
  return kind >= GroupKind::kInvertedResidual && kind <= GroupKind::kGroupNormMap;
}
// Later steps may read the first member's output too. A kernel gets it after the last member's.
inline bool IsOpen(GroupKind kind) { return kind == GroupKind::kQuantizedCopy; }
inline constexpr int kMaxGroupSize = 4;

}  // namespace tiercel
