#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"

// Operators that combine or order the elements along some axes.

namespace tiercel {

// Max and Min propagate NaN. Over no elements they give the type's lowest and highest value (an
// infinity for floats).
enum class ReduceKind : uint8_t { kSum = 0, kMean = 1, kMax = 2, kMin = 3, kProduct = 4 };
inline bool IsValid(ReduceKind kind) { return kind <= ReduceKind::kProduct; }

// x, axes -> x reduced over exactly those axes; none means none.
struct ReduceOp {
  static constexpr uint16_t kId = 6;
  static constexpr const char* kName = "Reduce";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& visit) {
    visit(1, "kind", kind);
    visit(2, "keep_dims", keep_dims);
  }

  ReduceKind kind = ReduceKind::kSum;
  bool keep_dims = false;
};

struct SoftmaxOp {
  static constexpr uint16_t kId = 7;
  static constexpr const char* kName = "Softmax";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) {
    visit(1, "axis", axis);
    visit(2, "log", log);
  }

  int axis = 0;
  bool log = false;
};

// x, optional scale, optional bias -> (x - mean) / sqrt(variance + epsilon) * scale + bias, over
// the dimensions from `axis` on. Scale and bias have exactly those dimensions.
struct NormOp {
  static constexpr uint16_t kId = 8;
  static constexpr const char* kName = "Norm";
  static constexpr Operands kOperands = {1, 3};
  void Fields(auto& visit) {
    visit(1, "axis", axis);
    visit(2, "epsilon", epsilon);
    visit(3, "center", center);
  }

  int axis = 0;
  float epsilon = 0;
  // False takes the mean as zero: the RMS norm.
  bool center = true;
};

// x [N, spatial..., C] -> (x - mean) / sqrt(variance + epsilon), over the pixels of each image and
// the channels of each of `groups` equal parts of C. With C groups it is the instance norm.
struct GroupNormOp {
  static constexpr uint16_t kId = 34;
  static constexpr const char* kName = "GroupNorm";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) {
    visit(1, "groups", groups);
    visit(2, "epsilon", epsilon);
  }

  int64_t groups = 1;
  float epsilon = 0;
};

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

using ReductionOps = OpList<ReduceOp, SoftmaxOp, NormOp, GroupNormOp, ScanOp, TopKOp>;

}  // namespace tiercel
