#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"
#include "dnn/core/tensor_desc.h"

// Operators that rearrange elements. Reshape, Transpose, Slice and Broadcast are views, and Concat
// is copies into views. The planner carries those out (views.h), so they have no kernels.

namespace tiercel {

// What Reshape's second input holds.
enum class ReshapeMode : uint8_t {
  kTarget = 0,           // The new shape; one -1 stands for what is left.
  kTargetCopyZeros = 1,  // Likewise, and 0 stands for the input's dimension at that place.
  kSqueeze = 2,          // The input's axes, of size 1, to remove.
  kUnsqueeze = 3,        // The output's axes, of size 1, to insert.
};
inline bool IsValid(ReshapeMode mode) { return mode <= ReshapeMode::kUnsqueeze; }

struct ReshapeOp {
  static constexpr uint16_t kId = 9;
  static constexpr const char* kName = "Reshape";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& visit) { visit(1, "mode", mode); }

  ReshapeMode mode = ReshapeMode::kTarget;
};

// Output dimension i is input dimension permutation[i].
struct TransposeOp {
  static constexpr uint16_t kId = 10;
  static constexpr const char* kName = "Transpose";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) { visit(1, "permutation", permutation); }

  Dims permutation;
};

// x, starts, ends, axes, steps. Negative bounds count from the end, and bounds are then clamped,
// as in ONNX.
struct SliceOp {
  static constexpr uint16_t kId = 11;
  static constexpr const char* kName = "Slice";
  static constexpr Operands kOperands = {5, 5, 1};
  void Fields(auto& /*visit*/) {}
};

// x, shape -> x broadcast against a tensor of that shape, both ways.
struct BroadcastOp {
  static constexpr uint16_t kId = 12;
  static constexpr const char* kName = "Broadcast";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& /*visit*/) {}
};

struct ConcatOp {
  static constexpr uint16_t kId = 13;
  static constexpr const char* kName = "Concat";
  static constexpr Operands kOperands = {1, kAnyCount};
  void Fields(auto& visit) { visit(1, "axis", axis); }

  int axis = 0;
};

enum class PadFill : uint8_t { kConstant = 0, kReflect = 1, kEdge = 2, kWrap = 3 };
inline bool IsValid(PadFill fill) { return fill <= PadFill::kWrap; }

// x, the constant (one element), pads (all beginnings, then all ends). Negative pads crop first.
struct PadOp {
  static constexpr uint16_t kId = 14;
  static constexpr const char* kName = "Pad";
  static constexpr Operands kOperands = {3, 3, 2};
  void Fields(auto& visit) { visit(1, "fill", fill); }

  PadFill fill = PadFill::kConstant;
};

using MovementOps = OpList<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, ConcatOp, PadOp>;

}  // namespace tiercel
