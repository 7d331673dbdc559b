#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/problem.h"

// Reading the scalar program of a Map or an epilogue, so that a kernel can fuse it. This is the one
// place where backends learn what a program's instructions amount to.

namespace tiercel {

// What a register holds when that is an immediate or one of the step's inputs.
struct Term {
  double number = 0;
  int operand = -1;  // An index among the step's inputs, or -1 for the number.
};

// The parameters of a Quantize or Dequantize instruction, each one number for the whole step.
struct LinearQuantization {
  int source = 0;                  // The register that it starts from.
  DType type = DType::kUndefined;  // On the quantized side.
  Term scale = {1};
  Term zero;
  // Quantizing multiplies by `scale`, which is then a reciprocal, instead of dividing.
  bool multiplies = false;
};

// A scalar program, together with the step whose inputs it reads.
struct StepProgram {
  // The step's Map or epilogue.
  static StepProgram Of(const Problem& problem);

  // Sees through casts that change no value. An epilogue's accumulator is no Term.
  std::optional<Term> TermAt(int index) const;
  // Whether it is one number for the whole step; and that number, if it is known before the run.
  bool IsUniform(const Term& term) const;
  std::optional<double> KnownValue(const Term& term) const;
  // Nothing unless the register is a Quantize or Dequantize with uniform parameters. A Quantize
  // whose scale is 1 takes in a multiplication or a division before it.
  std::optional<LinearQuantization> QuantizationAt(int index) const;

  const Problem& problem;
  ScalarProgram code;
  bool is_epilogue;
};

// One operation on the value that flows through a program.
struct Stage {
  // What a binary operation's other operand is.
  enum class Form : uint8_t {
    kPlain,        // term
    kProduct,      // term * factor
    kDequantized,  // Dequantize(term), by `quantization`
  };

  Opcode opcode = Opcode::kInput;
  DType type = DType::kUndefined;  // Of its result.
  int end = -1;                    // The register of its result.
  Form form = Form::kPlain;
  Term term;
  Term factor;
  LinearQuantization quantization;  // Also of a Quantize or Dequantize stage.
};

// Follows a program's input 0, which in an epilogue is the accumulator, through a chain of stages.
// A kernel takes the stages that it can fuse, in order. The chain ends where the value is read
// twice, or meets anything that a Stage cannot describe. Copy a reader to look ahead.
class StageReader {
 public:
  explicit StageReader(const StepProgram& program);

  // The register that holds the value so far, or -1 if no single one holds input 0.
  int position() const { return position_; }
  // Whether the stages taken are the whole program.
  bool done() const { return position_ + 1 == static_cast<int>(program_->code.size()); }

  // Null where the chain ends.
  const Stage* Peek() const { return next_ ? &*next_ : nullptr; }
  // Null also if the next stage is another operation, or has an operand of another form.
  const Stage* Peek(Opcode opcode, Stage::Form form = Stage::Form::kPlain) const;
  void Advance();
  // Peeks, and advances if there is such a stage.
  std::optional<Stage> Take(Opcode opcode);

 private:
  int OnlyUserOf(int index) const;
  std::optional<Stage> ReadNext() const;
  bool ReadOperand(int index, Stage& stage) const;

  const StepProgram* program_;
  int position_ = -1;
  std::optional<Stage> next_;
};

}  // namespace tiercel
