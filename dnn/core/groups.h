#pragma once

#include <cstdint>

namespace tiercel {

// Consecutive steps that a backend may run as one kernel. Each member but the last has one output,
// whose only use is as the next member's input 0. Files store the numbers.
enum class GroupKind : uint8_t {
  kInvertedResidual = 1,    // Pointwise Conv, depthwise Conv, pointwise Conv.
  kDepthwisePointwise = 2,  // Depthwise Conv, pointwise Conv.
  kMatMulNorm = 3,          // MatMul, then a Norm over its last dimension.
};
inline bool IsValid(GroupKind kind) {
  return kind >= GroupKind::kInvertedResidual && kind <= GroupKind::kMatMulNorm;
}
inline constexpr int kMaxGroupSize = 4;

}  // namespace tiercel
