#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/problem.h"

// Finding, in a scalar program, the runs of instructions that quantize and dequantize.

namespace tiercel::cuda {

inline bool IsByte(DType type) { return type == DType::kInt8 || type == DType::kUint8; }
inline bool IsFloat8(DType type) { return type == DType::kFloat8E4M3Fn; }
inline bool IsQuantized(DType type) { return IsByte(type) || IsFloat8(type); }

double ElementOf(const Constant& constant, int64_t index);

// Adds, subtracts or multiplies by a number, or by an operand with an element for each column.
struct Term {
  Opcode opcode = Opcode::kAdd;
  double number = 0;
  int operand = -1;
};

// min(max(round(x * factor) + zero, low), high), with a positive factor. A float8 has no zero
// point, and the range of its type.
struct Quantizer {
  DType type = DType::kUndefined;
  float factor = 1;
  float zero = 0;
  float low = 0;
  float high = 0;
};

// Walks from the result of a Map or an epilogue toward its input 0. Each Take moves on only if it
// matches. Numbers must be constants.
class QuantizeMatcher {
 public:
  QuantizeMatcher(const Problem& problem, ScalarProgram code)
      : problem_(&problem), code_(code), at_(static_cast<int>(code.size()) - 1) {}

  const Instruction& top() const { return code_[at_]; }
  bool IsFirstInput() const { return top().opcode == Opcode::kInput && top().immediate == 0; }
  // The step's input that the register holds, if that is not the program's first; or -1.
  int Operand() const;
  QuantizeMatcher Side(int side) const;

  bool TakeCast(DType to);
  bool TakeTerm(Opcode opcode, bool per_column, Term& term);
  bool TakeNumber(Opcode opcode, float& number);
  bool TakeClamp(float& low, float& high);
  std::optional<Quantizer> TakeQuantize();
  // Of integers. Sets its arguments only if it matches.
  bool TakeDequantize(float& zero, float& scale);

 private:
  const Problem* problem_;
  ScalarProgram code_;
  int at_;
};

}  // namespace tiercel::cuda
