#include <algorithm>
#include <cmath>

#include "dnn/cpu/epilogue/integer_epilogue.h"

namespace tiercel::cpu {

// Follows the sum through the program for as long as the microkernel can.
class IntegerEpilogue::Matcher {
 public:
  Matcher(const StepProgram& program, IntegerEpilogue& epilogue)
      : program_(program), epilogue_(epilogue) {}

  int Match() {
    const auto is_sum = [](const Instruction& instruction) {
      return instruction.opcode == Opcode::kInput && instruction.immediate == 0;
    };
    if (std::ranges::count_if(program_.code, is_sum) != 1) return -1;
    MoveTo(static_cast<int>(std::ranges::find_if(program_.code, is_sum) - program_.code.begin()));
    while (TakeTerm()) MoveTo(user_);
    if (!UserIs(Opcode::kCast) || program_.code[user_].type != DType::kFloat32) return sum_;
    epilogue_.ending_ = SumsEnding::kFloats;
    MoveTo(user_);
    if (UserIs(Opcode::kMul) && AlongColumns(Other(), epilogue_.scale_)) MoveTo(user_);
    if (UserIs(Opcode::kAdd) && AlongColumns(Other(), epilogue_.bias_)) MoveTo(user_);

    const int scaled = sum_;
    epilogue_.snaps_first_ = TakeSnap(epilogue_.first_);
    if (UserIs(Opcode::kAdd) && AlongColumns(Other(), epilogue_.late_bias_)) MoveTo(user_);
    if (UserIs(Opcode::kAdd) && MatchResidual(Other())) MoveTo(user_);
    if (UserIs(Opcode::kMax) && MatchBound(Other(), epilogue_.low_)) MoveTo(user_);
    if (UserIs(Opcode::kMin) && MatchBound(Other(), epilogue_.high_)) MoveTo(user_);
    epilogue_.has_middle_ = sum_ != scaled;

    if (TakeSnap(epilogue_.last_)) {
      epilogue_.ending_ = SumsEnding::kSnapped;
    } else if (const auto last = Quantizer::MatchQuantize(program_, End() - 1);
               last && last->source == sum_) {
      epilogue_.last_.quantize = *last;
      epilogue_.ending_ = SumsEnding::kBytes;
      return End() - 1;
    }
    return sum_;
  }

 private:
  int End() const { return static_cast<int>(program_.code.size()); }

  // The only instruction that reads a register, or -1.
  int UserOf(int index) const {
    int user = -1;
    int64_t uses = 0;
    for (int i = index + 1; i < End(); ++i) {
      const Instruction& other = program_.code[i];
      const auto count =
          std::count(other.operands, other.operands + OperandCount(other.opcode), index);
      if (count > 0) user = i;
      uses += count;
    }
    return uses == 1 ? user : -1;
  }

  void MoveTo(int index) {
    sum_ = index;
    user_ = UserOf(index);
  }

  // The microkernel never leaves floats, so it cannot truncate a fraction as the Cast would.
  static bool GivesWholeSteps(const Quantizer& quantizer) {
    const auto whole = [](double x) { return x == std::floor(x); };
    return whole(quantizer.form.low) && whole(quantizer.form.high) &&
           (quantizer.zero.operand < 0 ? whole(quantizer.zero.constant)
                                       : IsByte(quantizer.zero.type));
  }

  bool TakeSnap(SnapPair& snap) {
    int end = -1;
    for (int index = user_; index >= 0; index = UserOf(index)) {
      const auto back = Quantizer::MatchDequantize(program_, index);
      const auto there = back ? Quantizer::MatchQuantize(program_, back->source) : std::nullopt;
      if (!there || there->source != sum_ || !GivesWholeSteps(*there)) continue;
      snap = {*there, *back};
      end = index;
    }
    if (end >= 0) MoveTo(end);
    return end >= 0;
  }

  bool MatchResidual(int index) const {
    const auto form = Quantizer::MatchDequantize(program_, index);
    const int operand = form ? program_.OperandIn(form->source) : -1;
    if (operand < 0 || epilogue_.operands_[operand].column_stride != 1) return false;
    epilogue_.residual_ = operand;
    epilogue_.residual_form_ = *form;
    return true;
  }

  bool MatchBound(int index, float& bound) const {
    const auto uniform = Uniform::Match(program_, index);
    if (!uniform || uniform->operand >= 0 || std::isnan(uniform->constant)) return false;
    bound = static_cast<float>(uniform->constant);
    return true;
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

int IntegerEpilogue::Match(const StepProgram& program) { return Matcher(program, *this).Match(); }

}  // namespace tiercel::cpu
