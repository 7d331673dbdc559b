#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"

// Operators that find elements, or read or write them at places that the data gives.

namespace tiercel {

enum class GatherMode : uint8_t {
  kSlices = 0,    // ONNX's Gather along `axis`.
  kElements = 1,  // ONNX's GatherElements along `axis`.
  kTuples = 2,    // ONNX's GatherND, with `axis` batch dimensions.
};
inline bool IsValid(GatherMode mode) { return mode <= GatherMode::kTuples; }

// x, indices (int32 or int64). A negative index counts from the end; one out of range is an error.
struct GatherOp {
  static constexpr uint16_t kId = 15;
  static constexpr const char* kName = "Gather";
  static constexpr Operands kOperands = {2, 2};
  void Fields(auto& visit) {
    visit(1, "mode", mode);
    visit(2, "axis", axis);
  }

  GatherMode mode = GatherMode::kSlices;
  int axis = 0;
};

// x, starts [N] (int64), weights [N, taps] -> x with N elements along `axis`, each a weighted sum
// of `taps` neighbours from its start on. A position beyond an end reads that end. The weights are
// float64 if x is, and otherwise float32. x is a float, or an 8-bit integer that gives float32.
struct ResampleOp {
  static constexpr uint16_t kId = 68;
  static constexpr const char* kName = "Resample";
  static constexpr Operands kOperands = {3, 3};
  void Fields(auto& visit) { visit(1, "axis", axis); }

  int axis = 0;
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

// x -> int64 [rank, elements] of coordinates in row-major order, then zeros; int64 [1], the count.
// A Slice by that count follows, so a size that depends on data is only ever a host operand.
struct NonZeroOp {
  static constexpr uint16_t kId = 20;
  static constexpr const char* kName = "NonZero";
  static constexpr Operands kOperands = {};
  void Fields(auto& /*visit*/) {}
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

using IndexingOps = OpList<GatherOp, ResampleOp, ScatterOp, LookupOp, NonZeroOp, TreesOp>;

}  // namespace tiercel
