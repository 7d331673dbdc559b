#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "dnn/core/dtype.h"
#include "dnn/core/elements.h"
#include "dnn/core/inline_vector.h"
#include "dnn/core/status.h"

namespace tiercel {

// The scalar instructions: X(enumerator, number in files, operand count, operand class).
// Numbers are append-only. Floats follow IEEE 754 and integers wrap. Beyond that:
//   Input, Constant   the program's input number `immediate`; the value in `immediate`
//   Cast              CastScalar
//   Div, Mod, Rem     integers divide toward zero, and give 0 for a zero divisor; Mod has the
//                     divisor's sign and Rem the dividend's
//   Pow               of integers, exact; a negative exponent gives 0 unless the base is 1 or -1
//   Min, Max          NaN if either operand is
//   And, Or, Xor, Not logical on bool, bitwise on integers
//   Shift...          by the type's width or more gives 0 (or the sign, rightward on signed types)
//   Select            operand 0 ? operand 1 : operand 2
//   Round             ties to even
//   Gelu, GeluTanh    x * (1 + erf(x / sqrt(2))) / 2, and its tanh approximation
//   Silu, HardSwish   x * sigmoid(x); x * clamp(x / 6 + 1 / 2, 0, 1)
//   Quantize          of x, scale, zero: Cast(clamp(Round(x / scale) + zero)) to an IsQuantized
//   type,
//                     clamped to its range. Float8 has no Round.
//   Dequantize        of q, scale, zero: (Cast(q) - zero) * scale. In both, all but q and the
//                     quantized result are float32, and each operation rounds on its own.
#define TIERCEL_OPCODES(X)       \
  X(Input, 1, 0, kAny)           \
  X(Constant, 2, 0, kAny)        \
  X(Cast, 3, 1, kAny)            \
  X(Select, 4, 3, kAny)          \
  X(Add, 5, 2, kNumber)          \
  X(Sub, 6, 2, kNumber)          \
  X(Mul, 7, 2, kNumber)          \
  X(Div, 8, 2, kNumber)          \
  X(Mod, 9, 2, kNumber)          \
  X(Rem, 10, 2, kNumber)         \
  X(Pow, 11, 2, kNumber)         \
  X(Min, 12, 2, kNumber)         \
  X(Max, 13, 2, kNumber)         \
  X(Neg, 14, 1, kNumber)         \
  X(Abs, 15, 1, kNumber)         \
  X(Sign, 16, 1, kNumber)        \
  X(Equal, 17, 2, kCompared)     \
  X(Less, 18, 2, kCompared)      \
  X(LessEqual, 19, 2, kCompared) \
  X(And, 20, 2, kBits)           \
  X(Or, 21, 2, kBits)            \
  X(Xor, 22, 2, kBits)           \
  X(Not, 23, 1, kBits)           \
  X(ShiftLeft, 24, 2, kBits)     \
  X(ShiftRight, 25, 2, kBits)    \
  X(Floor, 26, 1, kFloat)        \
  X(Ceil, 27, 1, kFloat)         \
  X(Round, 28, 1, kFloat)        \
  X(Sqrt, 29, 1, kFloat)         \
  X(Exp, 30, 1, kFloat)          \
  X(Expm1, 31, 1, kFloat)        \
  X(Log, 32, 1, kFloat)          \
  X(Log1p, 33, 1, kFloat)        \
  X(Erf, 34, 1, kFloat)          \
  X(Sigmoid, 35, 1, kFloat)      \
  X(Tanh, 36, 1, kFloat)         \
  X(Gelu, 37, 1, kFloat)         \
  X(GeluTanh, 38, 1, kFloat)     \
  X(Silu, 39, 1, kFloat)         \
  X(HardSwish, 40, 1, kFloat)    \
  X(Sin, 41, 1, kFloat)          \
  X(Cos, 42, 1, kFloat)          \
  X(Tan, 43, 1, kFloat)          \
  X(Asin, 44, 1, kFloat)         \
  X(Acos, 45, 1, kFloat)         \
  X(Atan, 46, 1, kFloat)         \
  X(Sinh, 47, 1, kFloat)         \
  X(Cosh, 48, 1, kFloat)         \
  X(Asinh, 49, 1, kFloat)        \
  X(Acosh, 50, 1, kFloat)        \
  X(Atanh, 51, 1, kFloat)        \
  X(Quantize, 52, 3, kAny)       \
  X(Dequantize, 53, 3, kAny)

enum class Opcode : uint8_t {
#define TIERCEL_OPCODE_ENUMERATOR(name, number, operands, operand_class) k##name = (number),
  TIERCEL_OPCODES(TIERCEL_OPCODE_ENUMERATOR)
#undef TIERCEL_OPCODE_ENUMERATOR
};

const char* NameOf(Opcode opcode);
int OperandCount(Opcode opcode);
// Whether the instruction names its result's type, and rounds to it.
inline bool RoundsToItsType(Opcode opcode) {
  return opcode == Opcode::kCast || opcode == Opcode::kQuantize;
}
// Such a Cast first rounds its operand to `from`, or a float16 4 held as 3.9999 would become 3.
inline bool TruncatesHalf(DType from, DType to) { return IsHalfWidth(from) && IsInteger(to); }

// Instruction i defines register i from earlier registers. Operands have the instruction's type,
// except those of the conversions and the comparisons (which give bool) and Select's condition.
struct Instruction {
  // Input and Cast take their type from the caller. A float constant holds a double's bits.
  static Instruction Constant(DType type, Scalar value) {
    return {.opcode = Opcode::kConstant,
            .type = type,
            .immediate = IsFloat(type) ? std::bit_cast<int64_t>(value.real) : value.integer};
  }
  Scalar constant() const {
    return IsFloat(type) ? Scalar{.real = std::bit_cast<double>(immediate)}
                         : Scalar{.integer = immediate};
  }
  bool operator==(const Instruction&) const = default;

  Opcode opcode = Opcode::kInput;
  DType type = DType::kUndefined;
  uint8_t operands[3] = {};  // Unused ones are zero.
  int64_t immediate = 0;
};

inline constexpr int kMaxProgramLength = 64;
inline constexpr int kMaxProgramInputs = 8;

// What one element of a Map or of an epilogue is computed by; its last register is the result.
// Borrowed from the graph, the file or a ProgramBuilder.
//
// The types are those that the model states. Storage may differ from them: where a lowered
// precision keeps a float32 value in 16 bits, kernels widen it on loading and narrow it on
// storing. 16-bit float instructions compute in float32, and only Cast and Quantize round.
using ScalarProgram = std::span<const Instruction>;

// Checks a program from outside: its length, opcodes, registers and types.
Status VerifyProgram(ScalarProgram program, std::span<const DType> input_types);

// Builds a program; each method returns the new register. The caller keeps within
// kMaxProgramLength.
class ProgramBuilder {
 public:
  int Input(int index, DType type);
  // Rounds `value` to `type`.
  int Constant(DType type, double value);
  int Cast(int source, DType type);
  int Quantize(int x, int scale, int zero, DType type);
  int Apply(Opcode opcode, int a, int b = 0, int c = 0);
  int Append(const Instruction& instruction);

  int size() const { return instructions_.size(); }
  ScalarProgram program() const { return instructions_; }

 private:
  InlineVector<Instruction, kMaxProgramLength> instructions_;
};

}  // namespace tiercel
