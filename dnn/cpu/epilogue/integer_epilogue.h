#pragma once

#include <optional>

#include "dnn/cpu/elementwise/tile_program.h"

namespace tiercel::cpu {

// The epilogue of an integer MatMul or Conv, run on blocks of accumulators while they are in the
// cache. One microkernel does as much as fits RequantizeArgs, which is usually all, and the
// interpreter does the rest. Rows and columns are those of the whole output, as a matrix.
class IntegerEpilogue {
 public:
  // Null, or the reason to decline the step.
  static const char* WhyNot(const Problem& problem);
  static Result<IntegerEpilogue> Compile(Problem& problem);

  const TileProgram& rest() const { return rest_; }
  // How many accumulators to pass at once, so that they and the registers stay in the first-level
  // cache.
  int64_t accumulators_at_once() const { return writes_output_ ? 3072 : 1536; }

  // `accumulators` holds int32, or whole numbers as float32, and is overwritten. `registers` are
  // rest()'s.
  void Run(const RunArgs& args, const Target& accumulators, int64_t row, int64_t rows,
           int64_t column, int64_t columns, TileProgram::Registers registers) const;

 private:
  class Matcher;

  struct Matrix {
    DType type;
    int64_t row_stride;
    int64_t column_stride;
  };
  // What is the same in every row, or in every column: an operand, or else one number.
  struct Line {
    int operand = -1;
    Uniform uniform;
  };

  struct FakeQuantizeForm {
    ByteQuantization quantize;
    ByteQuantization dequantize;
  };

  static std::optional<Matrix> AsMatrix(const Problem& problem, int operand);
  Source Tile(const RunArgs& args, int64_t operand, int64_t row, int64_t column) const;

  const Microkernels* simd_ = nullptr;
  Matrix operands_[kFirstEpilogueOperand + kMaxProgramInputs] = {};
  Matrix output_ = {};
  Line terms_[kIntegerTerms];
  int32_t signs_[kIntegerTerms] = {};
  Line row_factors_;
  Line scale_ = {.uniform = 1};
  Line bias_ = {.uniform = -0.0};
  bool has_middle_ = false;
  bool rounds_first_ = false;
  FakeQuantizeForm first_;
  bool has_late_bias_ = false;
  Line late_bias_;
  int residual_ = -1;
  ByteQuantization residual_form_;
  float low_ = -__builtin_inff();
  float high_ = __builtin_inff();
  RequantizeOutput output_kind_ = RequantizeOutput::kIntegers;
  FakeQuantizeForm last_;
  bool writes_output_ = false;  // The microkernel does, and rest_ is not run.
  TileProgram rest_;
};

}  // namespace tiercel::cpu
