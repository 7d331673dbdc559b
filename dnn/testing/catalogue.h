#pragma once

#include <vector>

#include "dnn/core/epilogue.h"
#include "dnn/testing/case.h"

// The cases that every backend faces: ragged, strided, broadcast, misaligned and empty operands,
// mixed storage, epilogues and masks. They are small; a backend adds the sizes that reach the
// corners of its own tiles.

namespace tiercel::check {

Cases MapCases(Precision precision);     // Layouts and fused programs.
Cases OpcodeCases(Precision precision);  // Every instruction and cast, with edge values.
Cases MatMulCases(Precision precision);
Cases ConvCases(Precision precision);
Cases LocalConvCases(Precision precision);
Cases PoolCases(Precision precision);
Cases AttentionCases(Precision precision);
Cases ReduceCases(Precision precision);
Cases SoftmaxCases(Precision precision);
Cases NormCases(Precision precision);
Cases GroupNormCases(Precision precision);
Cases MovementCases(Precision precision);  // Pad, Gather, Resample, Iota and NonZero.
Cases RecurrentCases(Precision precision);
Cases GroupCases(Precision precision);
Cases AllCases(Precision precision);
// Not among AllCases.
Cases GapCases(Precision precision);  // MatMul, Conv and Gather into part of a Concat's result.
Cases ParametricCases(Precision precision);  // MatMul with leaky ReLU or quick GELU.
Cases BlockMatMulCases(Precision precision);
Cases BlockGatherCases(Precision precision);
Cases ExpertMatMulCases(Precision precision);
Cases SequenceCases(Precision precision);  // Packed rows and pages.
// These three.
Cases LanguageModelCases(Precision precision);

// ---- For writing more ----

// A float32 epilogue of the standard form. kClamp is to [0, high].
struct Fused {
  float scale = 1;
  bool bias = false;
  bool residual = false;
  bool residual_after_activation = false;
  Activation activation = Activation::kNone;
  float high = std::numeric_limits<float>::infinity();
};

// A MatMul or Conv on `inputs`, with that epilogue and the operands that it needs.
Step WithEpilogue(const Op& op, std::vector<Spec> inputs, const Fused& fused);

// The same stride, padding and dilation along each of `rank` dimensions.
Window Sliding(int64_t stride, int64_t pad, int64_t dilation = 1, int rank = 2);

Case MatMulCase(Precision precision, const Spec& a, const Spec& b, const Fused& fused = {});
// The weights are constant. If `op` may round its input, `a` gets values that rounding keeps.
Case BlockMatMulCase(Precision precision, const BlockMatMulOp& op, const Spec& a, int64_t columns,
                     const Fused& fused = {});
// y is [T, B, D, H]. The weights and the bias are constant.
Case RecurrentCase(Precision precision, const RecurrentOp& op, const Dims& y);
// x is [N, H, W, C]. The weights are constant, square and padded by half their size.
Case ConvCase(Precision precision, const Dims& x, int64_t filters, int64_t kernel,
              int64_t stride = 1, int64_t groups = 1, const Fused& fused = {});
// Likewise, with a filter for each of tiles[0] x tiles[1] parts of the output.
Case LocalConvCase(Precision precision, const Dims& x, const Dims& tiles, int64_t filters,
                   int64_t kernel, int64_t stride = 1, int64_t groups = 1, const Fused& fused = {});

}  // namespace tiercel::check
