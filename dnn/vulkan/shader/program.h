#pragma once

#include <span>

#include "dnn/core/scalar_program.h"
#include "dnn/vulkan/shader/shader.h"

// Scalar programs as SPIR-V.

namespace tiercel::vulkan {

// An arithmetic instruction on operands of `type`. Neither is a literal.
Value Compute(Opcode opcode, DType type, const Value& a, const Value& b);
Value Evaluate(Module& module, ScalarProgram program, std::span<const Value> inputs);

// Computes and stores the output of a Map, or of a step that has an epilogue. It sees the output as
// a matrix whose columns are the last dimension.
class Results {
 public:
  // A Map's dimensions are merged first.
  explicit Results(Shader& shader);

  int64_t rows() const { return output().elements() / columns(); }
  int64_t columns() const { return output().shape.back(); }
  // 4 if the output can be stored in such packs, and else 1.
  int width() const;

  // `sums` has an accumulator for each of 1 or 4 columns, from a multiple of that number. A Map
  // reads only its size.
  void Store(const Value& row, const Value& column, const Pack& sums) const;

 private:
  const TensorDesc& output() const { return descs_.back(); }
  Value Offset(const TensorDesc& desc, const Value& row, const Value& column) const;
  Pack Read(int operand, const Value& row, const Value& column, int count) const;

  Shader& shader_;
  ScalarProgram program_;
  int first_operand_;                                      // Among the step's inputs.
  InlineVector<TensorDesc, kMaxProgramInputs + 1> descs_;  // The operands, then the output.
};

}  // namespace tiercel::vulkan
