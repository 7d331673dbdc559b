#include "dnn/cpu/epilogue/integer_epilogue.h"

#include "dnn/cpu/runtime/cpu_device.h"

namespace tiercel::cpu {
namespace {

// A Spill must be able to number the words of a block.
constexpr int64_t kMostDepth = 1 << 24;

}  // namespace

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
  if (problem.input(1).elements() / problem.output().shape.back() > kMostDepth) {
    return "so deep a product";
  }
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
  const int done = epilogue.Match(program);
  epilogue.writes_output_ = done == code.size() - 1 && code.back().type == epilogue.output_.type;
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
  float floats[3];
  const Target output = Target{args.outputs[0], output_.type, output_.row_stride}.At(row, column);
  ScaleSumsArgs scaling = {
      .sums = sums.data,
      .stride = sums.row_stride,
      .rows = rows,
      .columns = columns,
      .from_floats = sums.type == DType::kFloat32,
      .scale = find(scale_, floats[0]),
      .bias = find(bias_, floats[1]),
      .has_middle = has_middle_,
      .snaps_first = snaps_first_,
      .first = {first_.quantize.Resolve(args), first_.dequantize.Resolve(args)},
      .late_bias = find(late_bias_, floats[2]),
      .residual_form = residual_form_.Resolve(args),
      .low = low_,
      .high = high_,
      .ending = ending_,
      .last = {last_.quantize.Resolve(args), last_.dequantize.Resolve(args)},
      .output = writes_output_ ? output.data : sums.data,
      .output_stride = writes_output_ ? output.row_stride : sums.row_stride};
  if (residual_ >= 0) {
    const Source residual = Tile(args, residual_, row, column);
    scaling.residual = static_cast<const uint8_t*>(residual.data);
    scaling.residual_stride = residual.row_stride;
  }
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
  if (writes_output_) return;

  const DType type = ending_ == SumsEnding::kIntegers ? DType::kInt32 : DType::kFloat32;
  const Source scaled = {sums.data, type, sums.row_stride};
  rest_.Run(
      args, registers, rows, columns,
      [&](int64_t input) {
        return input == 0 ? scaled : Tile(args, input - 1 + kFirstEpilogueOperand, row, column);
      },
      output);
}

}  // namespace tiercel::cpu
