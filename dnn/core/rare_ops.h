#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/operands.h"

// The core operators that few models spend time in, and that the others cannot compose well. ops.h
// explains the conventions.

namespace tiercel {

// x, axis -> the running sums, or products, along that axis.
struct ScanOp {
  static constexpr uint16_t kId = 22;
  static constexpr const char* kName = "Scan";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& visit) {
    visit(1, "product", product);
    visit(2, "exclusive", exclusive);
  }

  bool product = false;
  // Each result leaves out its own element.
  bool exclusive = false;
};

// x, k -> the k largest elements along `axis`, largest first, and their positions as int64. Equal
// elements keep their order, and NaN is above every number.
struct TopKOp {
  static constexpr uint16_t kId = 23;
  static constexpr const char* kName = "TopK";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& visit) {
    visit(1, "axis", axis);
    visit(2, "smallest", smallest);
  }

  int axis = 0;
  bool smallest = false;  // The smallest instead, smallest first.
};

enum class Combine : uint8_t { kReplace = 0, kAdd = 1, kMul = 2, kMax = 3, kMin = 4 };
inline bool IsValid(Combine combine) { return combine <= Combine::kMin; }

// x, indices, updates -> x, with each update combined, in row-major order, into the element that a
// Gather of these indices would read. That Gather's mode is kElements, or else kTuples.
struct ScatterOp {
  static constexpr uint16_t kId = 24;
  static constexpr const char* kName = "Scatter";
  static constexpr Operands kOperands = {3, 3};
  void Fields(auto& visit) {
    visit(1, "tuples", tuples);
    visit(2, "axis", axis);
    visit(3, "combine", combine);
  }

  bool tuples = false;
  int axis = 0;
  Combine combine = Combine::kReplace;
};

// x, keys [K] in ascending order -> int64: where each element of x first is among the keys, or K.
struct LookupOp {
  static constexpr uint16_t kId = 25;
  static constexpr const char* kName = "Lookup";
  static constexpr Operands kOperands = {2, 2};
  void Fields(auto& /*visit*/) {}
};

// x, of type `from` -> the same bits as type `to`, which has that size.
struct BitCastOp {
  static constexpr uint16_t kId = 26;
  static constexpr const char* kName = "BitCast";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) {
    visit(1, "from", from);
    visit(2, "to", to);
  }

  DType from = DType::kUndefined;
  DType to = DType::kUndefined;
};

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
struct SuppressOp {
  static constexpr uint16_t kId = 28;
  static constexpr const char* kName = "Suppress";
  static constexpr Operands kOperands = {5, 5, 4};
  void Fields(auto& /*visit*/) {}
};

// x [..., N, 2] of real and imaginary parts -> its discrete Fourier transform over N.
struct DftOp {
  static constexpr uint16_t kId = 29;
  static constexpr const char* kName = "Dft";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) { visit(1, "inverse", inverse); }

  bool inverse = false;  // It also divides by N.
};

// x [..., N, N] -> [...]: the determinants.
struct DetOp {
  static constexpr uint16_t kId = 30;
  static constexpr const char* kName = "Det";
  static constexpr Operands kOperands = {};
  void Fields(auto& /*visit*/) {}
};

// shape -> floats that are uniform in [0, 1), or standard normal, and new on each run.
struct RandomOp {
  static constexpr uint16_t kId = 31;
  static constexpr const char* kName = "Random";
  static constexpr Operands kOperands = {.min = 1, .max = 1, .first_host = 0, .varies = true};
  void Fields(auto& visit) {
    visit(1, "type", type);
    visit(2, "normal", normal);
    visit(3, "seed", seed);
  }

  DType type = DType::kFloat32;
  bool normal = false;
  // Unless 0, the results depend only on it and on RunArgs::serial.
  int64_t seed = 0;
};

// How a feature compares with a threshold, as the bits of a tree node's test.
enum TreeOutcome : uint8_t { kBelow = 1, kEqualTo = 2, kAbove = 4, kMissing = 8 };

// An ensemble of decision trees.
// x [N, F], roots [T], nodes [M, 4], thresholds [M], leaves [L, K] -> [N, K] of the leaves' type:
// the leaves that each row of x reaches, combined. Roots and nodes are int32. A node is its
// feature, the outcomes that pass its test, the child on passing, and the other child. A root or
// child is a node's index, or -1 less a leaf's.
struct TreesOp {
  static constexpr uint16_t kId = 32;
  static constexpr const char* kName = "Trees";
  static constexpr Operands kOperands = {5, 5};
  void Fields(auto& visit) { visit(1, "combine", combine); }

  Combine combine = Combine::kAdd;
};

}  // namespace tiercel
