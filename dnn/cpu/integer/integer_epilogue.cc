#include "dnn/cpu/integer/integer_epilogue.h"

#include <algorithm>

#include "dnn/cpu/cpu_device.h"

namespace tiercel::cpu {

// Follows the sum through the program for as long as the microkernel can.
class IntegerEpilogue::Matcher {
 public:
  Matcher(const StepProgram& program, IntegerEpilogue& epilogue)
      : program_(program), epilogue_(epilogue) {}

  // Gives the register that the microkernel leaves, or -1 if no single one holds the sum.
  int Match() {
    const auto is_sum = [](const Instruction& instruction) {
      return instruction.opcode == Opcode::kInput && instruction.immediate == 0;
    };
    if (std::ranges::count_if(program_.code, is_sum) != 1) return -1;
    MoveTo(static_cast<int>(std::ranges::find_if(program_.code, is_sum) - program_.code.begin()));
    while (TakeTerm()) MoveTo(user_);
    if (!UserIs(Opcode::kCast) || program_.code[user_].type != DType::kFloat32) return sum_;
    epilogue_.to_floats_ = true;
    MoveTo(user_);
    if (UserIs(Opcode::kMul) && AlongColumns(Other(), epilogue_.scale_)) MoveTo(user_);
    if (UserIs(Opcode::kAdd) && AlongColumns(Other(), epilogue_.bias_)) MoveTo(user_);
    return sum_;
  }

 private:
  void MoveTo(int index) {
    sum_ = index;
    int64_t uses = 0;
    for (int i = index + 1; i < static_cast<int>(program_.code.size()); ++i) {
      const Instruction& other = program_.code[i];
      const auto count =
          std::count(other.operands, other.operands + OperandCount(other.opcode), index);
      if (count > 0) user_ = i;
      uses += count;
    }
    if (uses != 1) user_ = -1;
  }

  bool UserIs(Opcode opcode) const { return user_ >= 0 && program_.code[user_].opcode == opcode; }

  int Other() const {
    const uint8_t* operands = program_.code[user_].operands;
    return operands[operands[0] == sum_ ? 1 : 0];
  }

  bool MatchLine(int index, bool along_columns, Line& line) const {
    if (const auto uniform = Uniform::Match(program_, index)) {
      line = {.uniform = *uniform};
      return true;
    }
    const int operand = program_.OperandIn(index);
    if (operand < 0) return false;
    const Matrix& matrix = epilogue_.operands_[operand];
    const bool fits = along_columns ? matrix.row_stride == 0 && matrix.column_stride == 1
                                    : matrix.column_stride == 0;
    if (!fits || matrix.type != program_.code[index].type) return false;
    line.operand = operand;
    return true;
  }
  bool AlongColumns(int index, Line& line) const { return MatchLine(index, true, line); }

  bool TakeTerm() {
    const bool subtracts = UserIs(Opcode::kSub) && program_.code[user_].operands[0] == sum_;
    if (!subtracts && !UserIs(Opcode::kAdd)) return false;
    const int32_t sign = subtracts ? -1 : 1;
    if (offsets_ < kRowTerm && AlongColumns(Other(), epilogue_.terms_[offsets_])) {
      epilogue_.signs_[offsets_++] = sign;
      return true;
    }
    const Instruction& product = program_.code[Other()];
    if (product.opcode != Opcode::kMul || epilogue_.signs_[kRowTerm] != 0) return false;
    for (const int side : {0, 1}) {
      Line rows;
      if (MatchLine(product.operands[side], false, rows) &&
          AlongColumns(product.operands[1 - side], epilogue_.terms_[kRowTerm])) {
        epilogue_.row_factors_ = rows;
        epilogue_.signs_[kRowTerm] = sign;
        return true;
      }
    }
    return false;
  }

  const StepProgram& program_;
  IntegerEpilogue& epilogue_;
  int sum_ = -1;
  int user_ = -1;  // The only instruction that reads sum_, or -1.
  int offsets_ = 0;
};

std::optional<IntegerEpilogue::Matrix> IntegerEpilogue::AsMatrix(const Problem& problem,
                                                                 int operand) {
  const TensorDesc& y = problem.output();
  const Dims shape = {y.elements() / y.shape.back(), y.shape.back()};
  const auto matrix = Reshaped(Broadcasted(problem.input(operand), y.shape), shape);
  if (!matrix) return std::nullopt;
  return Matrix{matrix->type, shape[0] == 1 ? 0 : matrix->strides[0],
                shape[1] == 1 ? 0 : matrix->strides[1]};
}

const char* IntegerEpilogue::WhyNot(const Problem& problem) {
  if (!IsByte(problem.input(0).type) || problem.input(1).type != DType::kInt8) {
    return "types other than 8-bit integers by int8";
  }
  if (problem.input(0).elements() == 0) return "an input with no elements";
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    if (!AsMatrix(problem, i)) return "an epilogue operand with several row strides";
  }
  return TileProgram::WhyNot(*EpilogueOf(problem.op()));
}

Result<IntegerEpilogue> IntegerEpilogue::Compile(const Problem& problem) {
  IntegerEpilogue epilogue;
  epilogue.simd_ = &CpuDevice::Of(problem).simd();
  epilogue.output_ = {problem.output().type, problem.output().shape.back(), 1};
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    epilogue.operands_[i] = AsMatrix(problem, i).value_or(Matrix());
  }
  InlineVector<Instruction, kMaxProgramLength> code(*EpilogueOf(problem.op()));
  if (code.empty()) code.push_back({.type = DType::kInt32});
  const StepProgram program = {problem, code, true};
  // The interpreter starts from the microkernel's result, and passes over what led there.
  const int done = Matcher(program, epilogue).Match();
  if (done >= 0) code[done] = {.opcode = Opcode::kInput, .type = code[done].type};
  TIERCEL_ASSIGN(epilogue.rest_, TileProgram::Compile(program));
  return epilogue;
}

Source IntegerEpilogue::Tile(const RunArgs& args, int64_t operand, int64_t row,
                             int64_t column) const {
  const Matrix& matrix = operands_[operand];
  return Source{args.inputs[operand], matrix.type, matrix.row_stride, matrix.column_stride}.At(
      row, column);
}

void IntegerEpilogue::Run(const RunArgs& args, const Target& sums, int64_t row, int64_t rows,
                          int64_t column, int64_t columns, TileProgram::Registers registers) const {
  const auto find = [&]<class T>(const Line& line, T& number) -> PerColumn {
    if (line.operand >= 0) return {Tile(args, line.operand, row, column).data, true};
    number = static_cast<T>(line.uniform.Get(args));
    return {&number, false};
  };
  int32_t integers[kSumTerms + 1];
  float floats[2];
  ScaleSumsArgs scaling = {.sums = sums.data,
                           .stride = sums.row_stride,
                           .rows = rows,
                           .columns = columns,
                           .from_floats = sums.type == DType::kFloat32,
                           .to_floats = to_floats_,
                           .scale = find(scale_, floats[0]),
                           .bias = find(bias_, floats[1])};
  for (int i = 0; i < kSumTerms; ++i) {
    scaling.terms[i] = find(terms_[i], integers[i]);
    scaling.signs[i] = signs_[i];
  }
  if (signs_[kRowTerm] != 0) {
    const PerColumn factors = find(row_factors_, integers[kSumTerms]);
    scaling.row_factors = static_cast<const int32_t*>(factors.first);
    scaling.row_factor_stride = factors.varies ? operands_[row_factors_.operand].row_stride : 0;
  }
  simd_->scale_sums(scaling);

  const Source scaled = {sums.data, to_floats_ ? DType::kFloat32 : DType::kInt32, sums.row_stride};
  rest_.Run(
      args, registers, rows, columns,
      [&](int64_t input) {
        return input == 0 ? scaled : Tile(args, input - 1 + kFirstEpilogueOperand, row, column);
      },
      Target{args.outputs[0], output_.type, output_.row_stride}.At(row, column));
}

}  // namespace tiercel::cpu
