#include "dnn/vulkan/shader/program.h"

#include <algorithm>

#include "dnn/vulkan/shader/math.h"

namespace tiercel::vulkan {
namespace {

using enum Opcode;
using enum Type;

int WidthOf(DType type) { return 8 * static_cast<int>(SizeOf(type)); }

// An integer of fewer than 32 bits is held extended.
Value Wrap(DType type, const Value& x) {
  return x.type() == kInt ? Field(x, 0, WidthOf(type), IsSignedInteger(type)) : x;
}

class Integers {
 public:
  explicit Integers(DType type) : type_(type), signed_(IsSignedInteger(type)) {}

  Value Apply(Opcode opcode, const Value& a, const Value& b) const {
    switch (opcode) {
      case kAdd:
        return a + b;
      case kSub:
        return a - b;
      case kMul:
        return a * b;
      case kDiv:
        return Quotient(a, b);
      case kMod: {
        const Value rest = Remainder(a, b);
        return signed_ ? Select(((rest ^ b) < 0) & !Equal(rest, 0), rest + b, rest) : rest;
      }
      case kRem:
        return Remainder(a, b);
      case kPow:
        return Power(a, b);
      case kMin:
        return Select(Less(a, b), a, b);
      case kMax:
        return Select(Less(a, b), b, a);
      case kNeg:
        return -a;
      case kAbs:
        return Magnitude(a);
      case kSign:
        return Select(Negative(a), -1, Select(Equal(a, 0), a, 1));
      case kEqual:
        return Equal(a, b);
      case kLess:
        return Less(a, b);
      case kLessEqual:
        return !Less(b, a);
      case kAnd:
        return a & b;
      case kOr:
        return a | b;
      case kXor:
        return a ^ b;
      case kNot:
        return !a;
      case kShiftLeft:
        return type_ == DType::kBool ? a : Select(Below(b, WidthOf(type_)), a << b, 0);
      case kShiftRight: {
        if (type_ == DType::kBool) return a & !b;
        const Value shifted = Select(Below(b, WidthOf(type_)), Select(Negative(a), !a, a) >> b, 0);
        return Select(Negative(a), !shifted, shifted);
      }
      default:
        __builtin_trap();  // VerifyProgram admits nothing else on integers.
    }
  }

 private:
  Value Negative(const Value& a) const { return signed_ ? a < 0 : Value(false); }
  Value Magnitude(const Value& a) const { return Select(Negative(a), -a, a); }
  Value Less(const Value& a, const Value& b) const {
    if (type_ == DType::kBool) return b & !a;
    return signed_ ? a < b : Below(a, b);
  }
  Value Quotient(const Value& a, const Value& b) const {
    const Value size = Select(Equal(b, 0), 0, Magnitude(a) / Select(Equal(b, 0), 1, Magnitude(b)));
    return Select(Negative(a ^ b), -size, size);
  }
  Value Remainder(const Value& a, const Value& b) const {
    return Select(Equal(b, 0), 0, a - Quotient(a, b) * b);
  }
  Value Power(const Value& a, const Value& b) const {
    Module& module = *a.module();
    const Variable result(module, Value(1).In(module, a.type()));
    const Variable base(module, a);
    const Variable exponent(module, b);
    While(
        module, [&] { return !Equal(exponent, 0); },
        [&] {
          result.Set(Select(Equal(exponent & 1, 0), result, result * base));
          base.Set(base * base);
          exponent.Set(exponent >> 1);
        });
    return Select(Negative(b) & !Equal(Magnitude(a), 1), 0, result);
  }

  DType type_;
  bool signed_;
};

// Saturates to 64 bits, and then wraps.
Value Truncate(const Value& x, DType to) {
  if (to == DType::kUint64) {
    return Select(x >= 0x1p64, -1, Select(x > 0.0, Apply(spv::OpConvertFToU, kLong, {x}), 0));
  }
  if (to == DType::kInt64) {
    const Value outside = Select(x < 0.0, INT64_MIN, Value(INT64_MAX).In(*x.module(), kLong));
    return Select(Abs(x) < 0x1p63, Apply(spv::OpConvertFToS, kLong, {x}),
                  Select(IsNan(x), 0, outside));
  }
  const Value bits = BitCast(x, kInt);
  const Value shift = Field(bits, 23, 8, false) - 150;
  const Value low = Select(Below(shift, 32), ((bits & 0x7fffff) | 0x800000) << shift, 0);
  const Value large = Select(x >= 0x1p63, -1, Select(x < 0.0, -low, low));
  return Wrap(to, Select(Abs(x) < 0x1p31, Apply(spv::OpConvertFToS, kInt, {x}), large));
}

Value Rounded(DType type, const Value& x) {
  return IsHalfWidth(type) ? Decode(type, Encode(*x.module(), type, {x}), 1)[0] : x;
}

Value Cast(const Value& x, DType from, DType to) {
  const Type held = HeldAs(to);
  if (to == DType::kBool) return from == to ? x : !Equal(x, 0);
  if (from == DType::kBool) return Select(x, Value(1).In(*x.module(), held), 0);
  if (IsFloat(from)) return IsFloat(to) ? Rounded(to, x) : Truncate(Rounded(from, x), to);
  const bool is_signed = IsSignedInteger(from);
  if (IsFloat(to)) {
    return Rounded(to, Apply(is_signed ? spv::OpConvertSToF : spv::OpConvertUToF, kFloat, {x}));
  }
  return Wrap(
      to, held == x.type() ? x : Apply(is_signed ? spv::OpSConvert : spv::OpUConvert, held, {x}));
}

Value Quantize(const Value& x, const Value& scale, const Value& zero, DType type) {
  const Value steps = Apply(GLSLstd450RoundEven, {Divide(x, scale)}) + zero;
  const Value clamped =
      Min(Max(steps, double{LowestQuantized(type)}), double{HighestQuantized(type)});
  return Select(IsNan(steps), 0, Apply(spv::OpConvertFToS, kInt, {clamped}));
}

}  // namespace

Value Compute(Opcode opcode, DType type, const Value& a, const Value& b) {
  return IsFloat(type) ? ApplyToFloats(opcode, a, b)
                       : Wrap(type, Integers(type).Apply(opcode, a, b));
}

Value Evaluate(Module& module, ScalarProgram program, std::span<const Value> inputs) {
  Value registers[kMaxProgramLength];
  for (size_t i = 0; i < program.size(); ++i) {
    const Instruction& instruction = program[i];
    const auto [opcode, type, operands, immediate] = instruction;
    const Value& a = registers[operands[0]];
    const Value& b = registers[operands[1]];
    const Value& c = registers[operands[2]];
    const DType from = program[operands[0]].type;
    const Value result = [&]() -> Value {
      switch (opcode) {
        case kInput:
          return inputs[instruction.immediate];
        case kConstant:
          return IsFloat(type) ? Value(instruction.constant().real) : Value(instruction.immediate);
        case kCast:
          return Cast(a, from, type);
        case kSelect:
          return Select(a, b, c);
        case kQuantize:
          return Quantize(a, b, c, type);
        case kDequantize:
          return (Cast(a, from, DType::kFloat32) - c) * b;
        default:
          return Compute(opcode, from, a, b);
      }
    }();
    registers[i] = result.In(module, HeldAs(type));
  }
  return registers[program.size() - 1];
}

Results::Results(Shader& shader) : shader_(shader) {
  const Problem& problem = shader.problem();
  const auto* map = std::get_if<MapOp>(&problem.op());
  program_ = map != nullptr ? map->program : *EpilogueOf(problem.op());
  first_operand_ = map != nullptr ? 0 : kFirstEpilogueOperand;
  for (int i = first_operand_; i < problem.input_count(); ++i) {
    descs_.push_back(Broadcasted(problem.input(i), problem.output().shape));
  }
  descs_.push_back(problem.output());
  if (map != nullptr) CoalesceDims(descs_);
}

int Results::width() const {
  return gpu::HasPacks(output(), shader_.problem().outputs()[0].alignment, 4) ? 4 : 1;
}

Value Results::Offset(const TensorDesc& desc, const Value& row, const Value& column) const {
  const Value start = shader_.OffsetAt(gpu::Select(desc, (1u << (desc.rank() - 1)) - 1), row);
  return columns() == 1 ? start : start + column * shader_.Number(desc.strides.back());
}

Pack Results::Read(int operand, const Value& row, const Value& column, int count) const {
  const TensorDesc& desc = descs_[operand];
  const Tensor tensor = shader_.Input(first_operand_ + operand);
  const Value offset = Offset(desc, row, column);
  if (count == 1 || desc.strides.back() == 0) return Pack(count, tensor.Load(offset)[0]);
  if (gpu::HasPacks(desc, shader_.problem().inputs()[first_operand_ + operand].alignment, count)) {
    return tensor.Load(offset, count);
  }
  Pack values;
  for (int i = 0; i < count; ++i) {
    values.push_back(tensor.Load(offset + i * shader_.Number(desc.strides.back()))[0]);
  }
  return values;
}

void Results::Store(const Value& row, const Value& column, const Pack& sums) const {
  const Tensor target = shader_.Output();
  const Value offset = Offset(output(), row, column);
  const int count = sums.size();
  const int skipped = first_operand_ == 0 ? 0 : 1;  // The accumulator.
  // A plain copy moves bits, so it needs no 64-bit arithmetic.
  if (skipped == 0 && descs_.size() == 2 && program_.size() == 1 && program_[0].opcode == kInput &&
      (count == 1 || gpu::HasPacks(descs_[0], shader_.problem().inputs()[0].alignment, count))) {
    return target.CopyFrom(offset, shader_.Input(0), Offset(descs_[0], row, column), count);
  }
  Value inputs[4][kMaxProgramInputs];
  for (int operand = -skipped; operand + 1 < descs_.size(); ++operand) {
    const Pack values = operand < 0 ? sums : Read(operand, row, column, count);
    for (int i = 0; i < count; ++i) inputs[i][operand + skipped] = values[i];
  }
  Pack results = sums;
  for (int i = 0; i < count && !program_.empty(); ++i)
    results[i] = Evaluate(shader_, program_, inputs[i]);
  if (count == width()) return target.Store(offset, results);
  for (int i = 0; i < count; ++i) target.Store(offset + i, {results[i]});
}

}  // namespace tiercel::vulkan
