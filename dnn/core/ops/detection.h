#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"

// Operators on the boxes of an object detector.

namespace tiercel {

enum class RoiKind : uint8_t {
  kAverage = 0,  // The mean of a cell's bilinear samples.
  kMaxTerm = 1,  // The largest weighted pixel of those samples, as in ONNX's RoiAlign.
  kMaxPixel = 2  // The largest pixel that the cell touches, or 0.
};
inline bool IsValid(RoiKind kind) { return kind <= RoiKind::kMaxPixel; }

// x [N, H, W, C], boxes [R, 4], their images [R] as int64 -> [R, height, width, C]: each box cut
// into cells. A box is its left, top, width and height, in pixels.
struct RoiPoolOp {
  static constexpr uint16_t kId = 27;
  static constexpr const char* kName = "RoiPool";
  static constexpr Operands kOperands = {3, 3};
  void Fields(auto& visit) {
    visit(1, "kind", kind);
    visit(2, "height", height);
    visit(3, "width", width);
    visit(4, "samples", samples);
  }

  RoiKind kind = RoiKind::kAverage;
  int height = 1;
  int width = 1;
  int samples = 0;  // Along each side of a cell; 0 is the side's length, rounded up.
};

// Non-maximum suppression, which like NonZero gives a count beside its largest possible output.
// boxes [B, N, 4] as opposite corners, scores [B, C, N], overlap limit, score floor, count limit
//   -> int64 [B * C * min(N, count limit), 3] of batch, class and box, then zeros; int64 [1].
// Best first, it keeps each box unless its score is at most the floor, or its intersection over
// union with a kept box is above the overlap limit.
struct NmsOp {
  static constexpr uint16_t kId = 28;
  static constexpr const char* kName = "Nms";
  static constexpr Operands kOperands = {5, 5, 4};
  void Fields(auto& /*visit*/) {}
};

using DetectionOps = OpList<RoiPoolOp, NmsOp>;

}  // namespace tiercel
