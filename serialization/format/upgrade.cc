#include "serialization/format/upgrade.h"

#include <optional>

namespace tiercel::format {
namespace {

using enum Opcode;

bool IsValid(ScalarProgram program) {
  DType types[kMaxProgramInputs] = {};
  for (const Instruction& instruction : program) {
    if (instruction.opcode != kInput) continue;
    if (static_cast<uint64_t>(instruction.immediate) >= kMaxProgramInputs) return false;
    types[instruction.immediate] = instruction.type;
  }
  return VerifyProgram(program, types).ok();
}

// Copies a program from its result back, so that what an instruction replaces is left behind.
class Upgrader {
 public:
  explicit Upgrader(ScalarProgram old) : old_(old), copies_(static_cast<int>(old.size()), -1) {}

  // Nothing if it is the same, or too long.
  std::optional<ProgramBuilder> Run() {
    Copy(static_cast<int>(old_.size()) - 1);
    return changed_ && !overflowed_ ? std::optional(new_) : std::nullopt;
  }

 private:
  // If `at` is `opcode` on float32, moves it to the first operand and gives the second, else -1.
  int Peel(int& at, Opcode opcode) const {
    const Instruction& instruction = old_[at];
    if (instruction.opcode != opcode || instruction.type != DType::kFloat32) return -1;
    at = instruction.operands[0];
    return instruction.operands[1];
  }

  // The same, but only where the second operand is an immediate.
  std::optional<double> PeelNumber(int& at, Opcode opcode) const {
    int next = at;
    const int other = Peel(next, opcode);
    if (other < 0 || old_[other].opcode != kConstant) return std::nullopt;
    at = next;
    return old_[other].constant().real;
  }

  int Append(const Instruction& instruction) {
    overflowed_ |= new_.size() == kMaxProgramLength;
    return overflowed_ ? 0 : new_.Append(instruction);
  }
  int Number(double value) { return Append(Instruction::Constant(DType::kFloat32, {value})); }

  int Append(Opcode opcode, DType type, int x, int scale, int zero) {
    changed_ = true;
    const auto narrow = [](int index) { return static_cast<uint8_t>(index); };
    return Append({opcode, type, {narrow(x), narrow(scale), narrow(zero)}});
  }

  // Cast(Min(Max(Round(x) + zero, lowest), highest)). A scaling of x stays where it is.
  int CopyQuantize(const Instruction& cast) {
    const DType type = cast.type;
    int at = cast.operands[0];
    if (cast.opcode != kCast || !IsQuantized(type) ||
        PeelNumber(at, kMin) != HighestQuantized(type) ||
        PeelNumber(at, kMax) != LowestQuantized(type)) {
      return -1;
    }
    const int zero = IsByte(type) ? Peel(at, kAdd) : -1;
    if (IsByte(type) && Peel(at, kRound) < 0) return -1;
    const int x = Copy(at);
    const int one = Number(1);
    return Append(kQuantize, type, x, one, zero >= 0 ? Copy(zero) : Number(-0.0));
  }

  // (Cast(bytes) + shift) * scale, where either immediate may be missing.
  int CopyDequantize(int index) {
    int at = index;
    const double scale = PeelNumber(at, kMul).value_or(1);
    const double shift = PeelNumber(at, kAdd).value_or(-0.0);
    const Instruction& cast = old_[at];
    if (at == index || cast.opcode != kCast || !IsByte(old_[cast.operands[0]].type)) return -1;
    const int bytes = Copy(cast.operands[0]);
    const int factor = Number(scale);
    return Append(kDequantize, DType::kFloat32, bytes, factor, Number(-shift));
  }

  int Copy(int index) {
    int& copy = copies_[index];
    if (copy < 0) copy = CopyQuantize(old_[index]);
    if (copy < 0) copy = CopyDequantize(index);
    if (copy >= 0) return copy;
    Instruction instruction = old_[index];
    for (int i = 0; i < OperandCount(instruction.opcode); ++i) {
      instruction.operands[i] = static_cast<uint8_t>(Copy(instruction.operands[i]));
    }
    return copy = Append(instruction);
  }

  ScalarProgram old_;
  InlineVector<int, kMaxProgramLength> copies_;  // The new register of each old one, or -1.
  ProgramBuilder new_;
  bool changed_ = false;
  bool overflowed_ = false;
};

}  // namespace

std::optional<ProgramBuilder> UpgradeQuantization(ScalarProgram program) {
  return !program.empty() && IsValid(program) ? Upgrader(program).Run() : std::nullopt;
}

}  // namespace tiercel::format
