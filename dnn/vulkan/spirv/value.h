#pragma once

#include <spirv/unified1/GLSL.std.450.h>

#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/core/inline_vector.h"
#include "dnn/vulkan/spirv/module.h"

// Writing a shader as C++ expressions. Arithmetic on Values adds instructions to their Module, so
// a C++ loop unrolls and a C++ `if` specializes, while For and If happen on the GPU.

namespace tiercel::vulkan {

// A scalar that a shader computes, or a literal. A literal takes the type of what it meets.
class Value {
 public:
  Value() = default;
  Value(bool literal) : type_(Type::kBool), bits_(literal) {}
  Value(int literal) : bits_(literal) {}
  Value(int64_t literal) : bits_(literal) {}
  Value(double literal);
  Value(Module& module, Type type, Id id) : module_(&module), id_(id), type_(type) {}

  Type type() const { return type_; }
  bool is_literal() const { return module_ == nullptr; }
  // Whether it is that literal integer or boolean.
  bool Is(int64_t literal) const {
    return is_literal() && type_ != Type::kFloat && bits_ == literal;
  }
  int64_t bits() const { return bits_; }
  Module* module() const { return module_; }

  // A literal as a constant of that type. Any other Value stays as it is.
  Value In(Module& module, Type type) const;
  Id id(Module& module) const { return In(module, type_).id_; }

 private:
  Module* module_ = nullptr;
  Id id_ = 0;
  Type type_ = Type::kInt;
  int64_t bits_ = 0;
};

// The values of neighbouring elements, or the words that hold them.
using Pack = InlineVector<Value, 16>;

// Any instruction on Values. At least one operand is no literal; literals take its type.
Value Apply(spv::Op op, Type result, std::initializer_list<Value> operands);
Value Apply(GLSLstd450 function, std::initializer_list<Value> operands);

// Floats round after each of these. Integers divide as unsigned, and compare as signed.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator%(const Value& a, const Value& b);
Value operator-(const Value& a);
// Logical on booleans, bitwise on integers.
Value operator&(const Value& a, const Value& b);
Value operator|(const Value& a, const Value& b);
Value operator^(const Value& a, const Value& b);
Value operator!(const Value& a);
Value operator<<(const Value& a, const Value& b);
Value operator>>(const Value& a, const Value& b);  // Fills with zeros.
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
inline Value operator>(const Value& a, const Value& b) { return b < a; }
inline Value operator>=(const Value& a, const Value& b) { return b <= a; }
Value Equal(const Value& a, const Value& b);
// As unsigned integers, so it also tells that an index is not negative.
Value Below(const Value& a, const Value& b);

Value Select(const Value& condition, const Value& a, const Value& b);
// With a NaN, these give either operand.
Value Min(const Value& a, const Value& b);
Value Max(const Value& a, const Value& b);
Value Abs(const Value& a);
Value Fma(const Value& a, const Value& b, const Value& c);
// Of two 32-bit integers, as unsigned: the low word and the high one. `a` is no literal.
Pack WideProduct(const Value& a, const Value& b);
Value IsNan(const Value& a);
Value BitCast(const Value& a, Type type);
// `count` bits of a 32-bit integer, from bit `first`.
Value Field(const Value& word, int first, int count, bool is_signed);
Value ToFloat(const Value& signed_integer);

// Between two or four Values of one type and a SPIR-V vector. One Value stands for itself.
Id Join(Module& module, std::span<const Value> parts);
Pack Split(Module& module, Id vector, Type type, int count);

// A value that changes inside an If or a loop. Copies refer to the same variable.
class Variable {
 public:
  Variable() = default;
  Variable(Module& module, const Value& initial);

  operator Value() const;
  void Set(const Value& value) const;

 private:
  Module* module_ = nullptr;
  Id pointer_ = 0;
  Type type_ = Type::kInt;
};

// A Value that is made in a body may not be used after it.
void If(const Value& condition, FunctionRef<void()> body);
void While(Module& module, FunctionRef<Value()> condition, FunctionRef<void()> body,
           spv::LoopControlMask hint = spv::LoopControlMaskNone);
void For(Module& module, const Value& begin, const Value& end, const Value& step,
         FunctionRef<void(Value)> body, spv::LoopControlMask hint = spv::LoopControlMaskNone);
// What `compute` gives if the condition holds, and else `otherwise` in each place.
Pack Guarded(const Value& condition, const Pack& otherwise, FunctionRef<Pack()> compute);

}  // namespace tiercel::vulkan
