#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"
#include "dnn/core/scalar_program.h"

// Matrix multiplication, attention and other operators on matrices.

namespace tiercel {

// An epilogue, if not empty, computes each output element. Its input 0 is the accumulator, of
// AccumulatorType; its input j is the operator's input j + 1, which broadcasts to the output's
// shape without enlarging it. With no epilogue the output has the inputs' type if that is a float
// type, and else the accumulator's. The two operands have one type, but uint8 and int8 may mix.
inline constexpr int kFirstEpilogueOperand = 2;

// a [..., M, K], b [..., K, N], epilogue operands -> [..., M, N]. Leading dimensions broadcast.
struct MatMulOp {
  static constexpr uint16_t kId = 2;
  static constexpr const char* kName = "MatMul";
  static constexpr Operands kOperands = {2, kMaxProgramInputs + 1};
  void Fields(auto& visit) { visit(1, "epilogue", epilogue); }

  ScalarProgram epilogue;
};

// A MatMul with weights that are quantized in blocks along K, and stay so in memory.
// a [..., M, K] of floats, w uint8 [N, ceil(K / block), BlockBytes()], epilogue operands
//   -> [..., M, N].
// A block holds a float32 scale, a uint8 zero point, then `block` unsigned codes, the first of each
// byte in its low bits. A weight is (code - zero point) * scale. Codes past K are ignored.
struct BlockMatMulOp {
  static constexpr uint16_t kId = 33;
  static constexpr const char* kName = "BlockMatMul";
  static constexpr Operands kOperands = {2, kMaxProgramInputs + 1};
  void Fields(auto& visit) {
    visit(1, "epilogue", epilogue);
    visit(2, "bits", bits);
    visit(3, "block", block);
    visit(4, "may_round_input", may_round_input);
  }

  static constexpr int kZeroPointOffset = 4;
  static constexpr int kCodesOffset = 5;
  int64_t BlockBytes() const { return kCodesOffset + int64_t{block} * bits / 8; }

  ScalarProgram epilogue;
  int bits = 4;    // 2, 4 or 8.
  int block = 32;  // A multiple of 16.
  // A kernel may round `a` to 8 bits, with a scale for each block or less.
  bool may_round_input = false;
};

// w, as BlockMatMul's weights, and indices (int32 or int64) -> float32 [the indices' shape, K]: the
// columns that the indices name, each with all its blocks. An embedding table can so be the weights
// of a model's last layer too. A negative index counts from the end; one out of range is an error.
struct BlockGatherOp {
  static constexpr uint16_t kId = 38;
  static constexpr const char* kName = "BlockGather";
  static constexpr Operands kOperands = {2, 2};
  void Fields(auto& visit) {
    visit(1, "bits", bits);
    visit(2, "block", block);
  }

  BlockMatMulOp Blocks() const { return {{}, bits, block}; }

  int bits = 4;
  int block = 32;
};

// Multiplies each row by the matrices of the experts that were chosen for it, and by no others.
// a [T, C or 1, K] of floats, w, choices [T, C] (int32 or int64) -> [T, C, N].
// `w` is [E, K, N] of a's type, or else E of BlockMatMul's weights: uint8 [E, N, blocks, bytes].
// A choice outside [0, E) is an error.
struct ExpertMatMulOp {
  static constexpr uint16_t kId = 39;
  static constexpr const char* kName = "ExpertMatMul";
  static constexpr Operands kOperands = {3, 3};
  void Fields(auto& visit) {
    visit(1, "bits", bits);
    visit(2, "block", block);
    visit(3, "may_round_input", may_round_input);
  }

  bool has_blocks() const { return bits != 0; }
  BlockMatMulOp Blocks() const { return {{}, bits, block, may_round_input}; }

  int bits = 0;  // Of weights in blocks; 0 for floats.
  int block = 32;
  bool may_round_input = false;
};

// softmax(scale * q k^T + mask) v, per head.
// q [B, Sq, H, D], k [B, Sk, Hkv, D], v [B, Sk, Hkv, Dv], optional mask -> [B, Sq, H, Dv].
// Head h reads key head h / (H / Hkv). The mask has q's declared type and rank 4, broadcasts to
// [B, H, Sq, Sk], and may hold -inf or the lowest finite value.
struct AttentionOp {
  static constexpr uint16_t kId = 5;
  static constexpr const char* kName = "Attention";
  static constexpr Operands kOperands = {3, 4};
  void Fields(auto& visit) {
    visit(1, "scale", scale);
    visit(2, "causal", causal);
    visit(3, "zero_masked_rows", zero_masked_rows);
  }

  float scale = 1;
  // Query i sees the keys up to i + Sk - Sq.
  bool causal = false;
  // Has no effect, but files hold it: a row whose scores are all -inf always gives zeros.
  bool zero_masked_rows = false;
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

using LinearAlgebraOps =
    OpList<MatMulOp, BlockMatMulOp, BlockGatherOp, ExpertMatMulOp, AttentionOp, DftOp, DetOp>;

}  // namespace tiercel
