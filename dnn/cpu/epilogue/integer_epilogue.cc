#include "dnn/cpu/epilogue/integer_epilogue.h"

#include <cmath>

#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

// A Spill must be able to number the words of a block.
constexpr int64_t kMaxKSize = 1 << 24;

}  // namespace

// Sets up the microkernel with as many of the program's stages as fit it.
class IntegerEpilogue::Matcher {
 public:
  Matcher(const StepProgram& program, IntegerEpilogue& epilogue)
      : program_(program), epilogue_(epilogue), stages_(program) {}

  // The register that the microkernel leaves, or -1 if no single one holds the accumulator.
  int Match() {
    while (TakeIntegerTerm()) stages_.Advance();
    const Stage* cast = stages_.Peek(kCast);
    if (cast == nullptr || cast->type != DType::kFloat32) return stages_.position();
    stages_.Advance();
    epilogue_.output_kind_ = RequantizeOutput::kFloats;
    TakeColumns(kMul, epilogue_.scale_);
    TakeColumns(kAdd, epilogue_.bias_);

    const int scaled = stages_.position();
    epilogue_.rounds_first_ = TakeFakeQuantize(epilogue_.first_);
    epilogue_.has_late_bias_ = TakeColumns(kAdd, epilogue_.late_bias_);
    TakeResidual();
    TakeBound(kMax, epilogue_.low_);
    TakeBound(kMin, epilogue_.high_);
    epilogue_.has_middle_ = stages_.position() != scaled;

    if (TakeFakeQuantize(epilogue_.last_)) {
      epilogue_.output_kind_ = RequantizeOutput::kFakeQuantized;
    } else if (const Stage* last = stages_.Peek(kQuantize);
               last != nullptr && IsByte(last->type) && IsWhole(last->quantization.zero) &&
               last->end + 1 == std::ssize(program_.code)) {
      epilogue_.last_.quantize = {program_.problem, last->quantization};
      epilogue_.output_kind_ = RequantizeOutput::kBytes;
      stages_.Advance();
    }
    return stages_.position();
  }

 private:
  using enum Opcode;

  bool MatchLine(const Term& term, DType type, bool along_columns, Line& line) const {
    if (program_.IsUniform(term)) {
      line = {.uniform = {program_.problem, term}};
      return true;
    }
    const Matrix& matrix = epilogue_.operands_[term.operand];
    const bool fits = along_columns ? matrix.row_stride == 0 && matrix.column_stride == 1
                                    : matrix.column_stride == 0;
    if (!fits || matrix.type != type) return false;
    line.operand = term.operand;
    return true;
  }

  bool TakeIntegerTerm() {
    const Stage* stage = stages_.Peek();
    if (stage == nullptr || (stage->opcode != kAdd && stage->opcode != kSub)) return false;
    const int32_t sign = stage->opcode == kSub ? -1 : 1;
    if (stage->form == Stage::Form::kPlain && offsets_ < kRowTerm &&
        MatchLine(stage->term, stage->type, true, epilogue_.terms_[offsets_])) {
      epilogue_.signs_[offsets_++] = sign;
      return true;
    }
    if (stage->form != Stage::Form::kProduct || epilogue_.signs_[kRowTerm] != 0) return false;
    for (const auto& [by_row, by_column] :
         {std::pair(stage->term, stage->factor), std::pair(stage->factor, stage->term)}) {
      Line rows;
      if (MatchLine(by_row, stage->type, false, rows) &&
          MatchLine(by_column, stage->type, true, epilogue_.terms_[kRowTerm])) {
        epilogue_.row_factors_ = rows;
        epilogue_.signs_[kRowTerm] = sign;
        return true;
      }
    }
    return false;
  }

  bool TakeColumns(Opcode opcode, Line& line) {
    const Stage* stage = stages_.Peek(opcode);
    if (stage == nullptr || !MatchLine(stage->term, stage->type, true, line)) return false;
    stages_.Advance();
    return true;
  }

  // The microkernel rounds and clamps before it adds the zero, which must then be exact.
  bool IsWhole(const Term& zero) const {
    return zero.operand < 0 ? zero.number == std::floor(zero.number) && std::abs(zero.number) <= 256
                            : IsByte(program_.problem.input(zero.operand).type);
  }

  bool TakeFakeQuantize(FakeQuantizeForm& fake) {
    StageReader ahead = stages_;
    const std::optional<Stage> there = ahead.Take(kQuantize);
    if (!there || !IsByte(there->type) || !IsWhole(there->quantization.zero)) return false;
    const std::optional<Stage> back = ahead.Take(kDequantize);
    if (!back || !IsWhole(back->quantization.zero)) return false;
    fake = {{program_.problem, there->quantization}, {program_.problem, back->quantization}};
    stages_ = ahead;
    return true;
  }

  void TakeResidual() {
    const Stage* stage = stages_.Peek(kAdd, Stage::Form::kDequantized);
    if (stage == nullptr || stage->term.operand < 0 || !IsByte(stage->quantization.type) ||
        epilogue_.operands_[stage->term.operand].column_stride != 1) {
      return;
    }
    epilogue_.residual_ = stage->term.operand;
    epilogue_.residual_form_ = {program_.problem, stage->quantization};
    stages_.Advance();
  }

  void TakeBound(Opcode opcode, float& bound) {
    const Stage* stage = stages_.Peek(opcode);
    if (stage == nullptr || stage->term.operand >= 0 || std::isnan(stage->term.number)) return;
    bound = static_cast<float>(stage->term.number);
    stages_.Advance();
  }

  const StepProgram& program_;
  IntegerEpilogue& epilogue_;
  StageReader stages_;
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
  if (problem.input(1).elements() / problem.output().shape.back() > kMaxKSize) {
    return "K above 16,777,216";
  }
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    if (!AsMatrix(problem, i)) return "an epilogue operand with several row strides";
  }
  return TileProgram::WhyNot(CpuDevice::Of(problem).simd(), *EpilogueOf(problem.op()));
}

Result<IntegerEpilogue> IntegerEpilogue::Compile(Problem& problem) {
  IntegerEpilogue epilogue;
  epilogue.simd_ = &CpuDevice::Of(problem).simd();
  epilogue.output_ = {problem.output().type, RequireOutputMatrix(problem, problem.output().type),
                      1};
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    epilogue.operands_[i] = AsMatrix(problem, i).value_or(Matrix());
  }
  InlineVector<Instruction, kMaxProgramLength> code(*EpilogueOf(problem.op()));
  if (code.empty()) code.push_back({.type = DType::kInt32});
  const StepProgram program = {problem, code, true};
  // The interpreter starts from the microkernel's result, and passes over what led there.
  const int done = Matcher(program, epilogue).Match();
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

void IntegerEpilogue::Run(const RunArgs& args, const Target& accumulators, int64_t row,
                          int64_t rows, int64_t column, int64_t columns,
                          TileProgram::Registers registers) const {
  const auto find = [&]<class T>(const Line& line, T& number) -> PerColumn {
    if (line.operand >= 0) return {Tile(args, line.operand, row, column).data, true};
    number = static_cast<T>(line.uniform.Get(args));
    return {&number, false};
  };
  int32_t integers[kIntegerTerms + 1];
  float floats[3];
  const Target output = Target{args.outputs[0], output_.type, output_.row_stride}.At(row, column);
  RequantizeArgs scaling = {
      .accumulators = accumulators.data,
      .stride = accumulators.row_stride,
      .rows = rows,
      .columns = columns,
      .from_floats = accumulators.type == DType::kFloat32,
      .scale = find(scale_, floats[0]),
      .bias = find(bias_, floats[1]),
      .has_middle = has_middle_,
      .rounds_first = rounds_first_,
      .has_late_bias = has_late_bias_,
      .late_bias = find(late_bias_, floats[2]),
      .low = low_,
      .high = high_,
      .output_kind = output_kind_,
      .last = {last_.quantize.Resolve(args)},
      .output = writes_output_ ? output.data : accumulators.data,
      .output_stride = writes_output_ ? output.row_stride : accumulators.row_stride};
  if (rounds_first_)
    scaling.first = {first_.quantize.Resolve(args), first_.dequantize.Resolve(args)};
  if (output_kind_ == RequantizeOutput::kFakeQuantized) {
    scaling.last.dequantize = last_.dequantize.Resolve(args);
  }
  if (residual_ >= 0) {
    scaling.residual_form = residual_form_.Resolve(args);
    const Source residual = Tile(args, residual_, row, column);
    scaling.residual = static_cast<const uint8_t*>(residual.data);
    scaling.residual_stride = residual.row_stride;
  }
  for (int i = 0; i < kIntegerTerms; ++i) {
    scaling.terms[i] = find(terms_[i], integers[i]);
    scaling.signs[i] = signs_[i];
  }
  if (signs_[kRowTerm] != 0) {
    const PerColumn factors = find(row_factors_, integers[kIntegerTerms]);
    scaling.row_factors = static_cast<const int32_t*>(factors.first);
    scaling.row_factor_stride = factors.varies ? operands_[row_factors_.operand].row_stride : 0;
  }
  simd_->requantize(scaling);
  if (writes_output_) return;

  const DType type = output_kind_ == RequantizeOutput::kIntegers ? DType::kInt32 : DType::kFloat32;
  const Source scaled = {accumulators.data, type, accumulators.row_stride};
  rest_.Run(
      args, registers, rows, columns,
      [&](int64_t input) {
        return input == 0 ? scaled : Tile(args, input - 1 + kFirstEpilogueOperand, row, column);
      },
      output);
}

}  // namespace tiercel::cpu
