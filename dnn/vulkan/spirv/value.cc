#include "dnn/vulkan/spirv/value.h"

#include <algorithm>
#include <bit>

namespace tiercel::vulkan {
namespace {

using enum Type;

const Value& Computed(std::initializer_list<Value> values) {
  for (const Value& value : values) {
    if (!value.is_literal()) return value;
  }
  __builtin_trap();  // Only arithmetic on literal integers is folded.
}

bool AreKnown(const Value& a, const Value& b) {
  return a.is_literal() && b.is_literal() && a.type() != kFloat && b.type() != kFloat;
}
bool AreFloats(const Value& a, const Value& b) { return a.type() == kFloat || b.type() == kFloat; }

// The ids of up to three operands.
struct Operands {
  explicit Operands(std::initializer_list<Value> values)
      : module(*Computed(values).module()), type(Computed(values).type()) {
    for (const Value& value : values) ids[count++] = value.In(module, type).id(module);
  }

  Module& module;
  Type type;
  Id ids[3] = {};
  int count = 0;
};

Value Arithmetic(spv::Op on_integers, spv::Op on_floats, const Value& a, const Value& b) {
  const Type type = Computed({a, b}).type();
  const Value result = Apply(type == kFloat ? on_floats : on_integers, type, {a, b});
  // Otherwise a driver may fuse or reorder, which undoes compensated sums and can tip a Floor.
  Module& module = *result.module();
  if (type == kFloat) module.Decorate(result.id(module), spv::DecorationNoContraction);
  return result;
}

Value Bitwise(spv::Op logical, spv::Op bitwise, const Value& a, const Value& b) {
  const Type type = Computed({a, b}).type();
  return Apply(type == kBool ? logical : bitwise, type, {a, b});
}

}  // namespace

Value::Value(double literal)
    : type_(kFloat), bits_(std::bit_cast<uint32_t>(static_cast<float>(literal))) {}

Value Value::In(Module& module, Type type) const {
  if (!is_literal()) return *this;
  if (type == kFloat && type_ != kFloat) return Value(static_cast<double>(bits_)).In(module, type);
  const Id of = module.TypeOf(type);
  const auto low = static_cast<uint32_t>(bits_);
  const Id id = type == kBool
                    ? module.Declare(low ? spv::OpConstantTrue : spv::OpConstantFalse, of, {})
                : type == kLong
                    ? module.Declare(spv::OpConstant, of, {low, static_cast<uint32_t>(bits_ >> 32)})
                    : module.Declare(spv::OpConstant, of, {low});
  return {module, type, id};
}

Value Apply(spv::Op op, Type result, std::initializer_list<Value> operands) {
  const auto [module, type, ids, count] = Operands(operands);
  const Id of = module.TypeOf(result);
  return {module, result,
          count == 1   ? module.Emit(op, of, {ids[0]})
          : count == 2 ? module.Emit(op, of, {ids[0], ids[1]})
                       : module.Emit(op, of, {ids[0], ids[1], ids[2]})};
}

Value Apply(GLSLstd450 function, std::initializer_list<Value> operands) {
  const auto [module, type, ids, count] = Operands(operands);
  const Id of = module.TypeOf(type);
  const Id set = module.library();
  const auto number = static_cast<uint32_t>(function);
  return {module, type,
          count == 1   ? module.Emit(spv::OpExtInst, of, {set, number, ids[0]})
          : count == 2 ? module.Emit(spv::OpExtInst, of, {set, number, ids[0], ids[1]})
                       : module.Emit(spv::OpExtInst, of, {set, number, ids[0], ids[1], ids[2]})};
}

Value operator+(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() + b.bits();
  if (a.Is(0) || b.Is(0)) return a.Is(0) ? b : a;
  return Arithmetic(spv::OpIAdd, spv::OpFAdd, a, b);
}

Value operator-(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() - b.bits();
  return b.Is(0) ? a : Arithmetic(spv::OpISub, spv::OpFSub, a, b);
}

Value operator*(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() * b.bits();
  if (a.Is(1) || b.Is(1)) return a.Is(1) ? b : a;
  if ((a.Is(0) || b.Is(0)) && !AreFloats(a, b)) return 0;
  return Arithmetic(spv::OpIMul, spv::OpFMul, a, b);
}

// Code that would divide by the size of an empty dimension never runs.
Value operator/(const Value& a, const Value& b) {
  if (b.Is(1) || b.Is(0) || (a.Is(0) && !AreFloats(a, b))) return a;
  if (AreKnown(a, b)) return a.bits() / b.bits();
  return Arithmetic(spv::OpUDiv, spv::OpFDiv, a, b);
}

Value operator%(const Value& a, const Value& b) {
  if (b.Is(1) || b.Is(0) || a.Is(0)) return 0;
  if (AreKnown(a, b)) return a.bits() % b.bits();
  return Apply(spv::OpUMod, Computed({a, b}).type(), {a, b});
}

Value operator-(const Value& a) {
  return a.type() == kFloat ? Apply(spv::OpFNegate, kFloat, {a}) : 0 - a;
}

Value operator&(const Value& a, const Value& b) {
  if (a.type() == kBool && a.is_literal()) return a.Is(1) ? b : a;
  if (b.type() == kBool && b.is_literal()) return b.Is(1) ? a : b;
  if (AreKnown(a, b)) return a.bits() & b.bits();
  return Bitwise(spv::OpLogicalAnd, spv::OpBitwiseAnd, a, b);
}

Value operator|(const Value& a, const Value& b) {
  if (a.Is(0) || b.Is(0)) return a.Is(0) ? b : a;
  if (AreKnown(a, b)) return a.type() == kBool ? a : a.bits() | b.bits();
  return Bitwise(spv::OpLogicalOr, spv::OpBitwiseOr, a, b);
}

Value operator^(const Value& a, const Value& b) {
  return Bitwise(spv::OpLogicalNotEqual, spv::OpBitwiseXor, a, b);
}

Value operator!(const Value& a) {
  if (a.is_literal()) return a.Is(0);
  return Apply(a.type() == kBool ? spv::OpLogicalNot : spv::OpNot, a.type(), {a});
}

Value operator<<(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() << b.bits();
  return b.Is(0) ? a : Apply(spv::OpShiftLeftLogical, Computed({a, b}).type(), {a, b});
}

Value operator>>(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return int64_t{static_cast<uint32_t>(a.bits()) >> b.bits()};
  return b.Is(0) ? a : Apply(spv::OpShiftRightLogical, Computed({a, b}).type(), {a, b});
}

Value operator<(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() < b.bits();
  return Apply(AreFloats(a, b) ? spv::OpFOrdLessThan : spv::OpSLessThan, kBool, {a, b});
}

Value operator<=(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() <= b.bits();
  return Apply(AreFloats(a, b) ? spv::OpFOrdLessThanEqual : spv::OpSLessThanEqual, kBool, {a, b});
}

Value Equal(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return a.bits() == b.bits();
  const spv::Op op = a.type() == kBool ? spv::OpLogicalEqual : spv::OpIEqual;
  return Apply(AreFloats(a, b) ? spv::OpFOrdEqual : op, kBool, {a, b});
}

Value Below(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return static_cast<uint64_t>(a.bits()) < static_cast<uint64_t>(b.bits());
  return Apply(spv::OpULessThan, kBool, {a, b});
}

Value Select(const Value& condition, const Value& a, const Value& b) {
  if (condition.is_literal()) return condition.Is(0) ? b : a;
  Module& module = *condition.module();
  const Type type = AreFloats(a, b) ? kFloat : a.is_literal() ? b.type() : a.type();
  return Apply(spv::OpSelect, type, {condition, a.In(module, type), b.In(module, type)});
}

Value Min(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return std::min(a.bits(), b.bits());
  return Apply(AreFloats(a, b) ? GLSLstd450FMin : GLSLstd450SMin, {a, b});
}

Value Max(const Value& a, const Value& b) {
  if (AreKnown(a, b)) return std::max(a.bits(), b.bits());
  return Apply(AreFloats(a, b) ? GLSLstd450FMax : GLSLstd450SMax, {a, b});
}

Value Abs(const Value& a) {
  return Apply(a.type() == kFloat ? GLSLstd450FAbs : GLSLstd450SAbs, {a});
}

Value Fma(const Value& a, const Value& b, const Value& c) {
  return Apply(GLSLstd450Fma, {a, b, c});
}

Pack WideProduct(const Value& a, const Value& b) {
  Module& module = *a.module();
  const Id pair = module.Declare(spv::OpTypeStruct, 0, {module.TypeOf(kInt), module.TypeOf(kInt)});
  return Split(module, module.Emit(spv::OpUMulExtended, pair, {a.id(module), b.id(module)}), kInt,
               2);
}

Value IsNan(const Value& a) { return Apply(spv::OpIsNan, kBool, {a}); }

Value BitCast(const Value& a, Type type) {
  return a.type() == type ? a : Apply(spv::OpBitcast, type, {a});
}

Value Field(const Value& word, int first, int count, bool is_signed) {
  if (count == 32) return word;
  return Apply(is_signed ? spv::OpBitFieldSExtract : spv::OpBitFieldUExtract, kInt,
               {word, first, count});
}

Value ToFloat(const Value& signed_integer) {
  if (signed_integer.is_literal()) return static_cast<double>(signed_integer.bits());
  return Apply(spv::OpConvertSToF, kFloat, {signed_integer});
}

Id Join(Module& module, std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0].id(module);
  const Id type = module.TypeOf(parts[0].type(), static_cast<int>(parts.size()));
  const auto id = [&](int i) { return parts[i].id(module); };
  return parts.size() == 2
             ? module.Emit(spv::OpCompositeConstruct, type, {id(0), id(1)})
             : module.Emit(spv::OpCompositeConstruct, type, {id(0), id(1), id(2), id(3)});
}

Pack Split(Module& module, Id vector, Type type, int count) {
  if (count == 1) return {Value(module, type, vector)};
  Pack parts;
  for (uint32_t i = 0; parts.size() < count; ++i) {
    parts.push_back(
        {module, type, module.Emit(spv::OpCompositeExtract, module.TypeOf(type), {vector, i})});
  }
  return parts;
}

Variable::Variable(Module& module, const Value& initial)
    : module_(&module),
      pointer_(module.NewVariable(spv::StorageClassFunction, module.TypeOf(initial.type()))),
      type_(initial.type()) {
  Set(initial);
}

Variable::operator Value() const {
  return {*module_, type_, module_->Emit(spv::OpLoad, module_->TypeOf(type_), {pointer_})};
}

void Variable::Set(const Value& value) const {
  module_->Do(spv::OpStore, {pointer_, value.In(*module_, type_).id(*module_)});
}

void If(const Value& condition, FunctionRef<void()> body) {
  if (condition.is_literal()) {
    if (!condition.Is(0)) body();
    return;
  }
  Module& module = *condition.module();
  const Id inside = module.NewId();
  const Id after = module.NewId();
  module.Do(spv::OpSelectionMerge, {after, spv::SelectionControlMaskNone});
  module.Do(spv::OpBranchConditional, {condition.id(module), inside, after});
  module.Do(spv::OpLabel, {inside});
  body();
  module.Do(spv::OpBranch, {after});
  module.Do(spv::OpLabel, {after});
}

void While(Module& module, FunctionRef<Value()> condition, FunctionRef<void()> body,
           spv::LoopControlMask hint) {
  const Id header = module.NewId();
  const Id test = module.NewId();
  const Id inside = module.NewId();
  const Id again = module.NewId();
  const Id after = module.NewId();
  const auto enter = [&](Id label) {
    module.Do(spv::OpBranch, {label});
    module.Do(spv::OpLabel, {label});
  };
  enter(header);
  module.Do(spv::OpLoopMerge, {after, again, hint});
  enter(test);
  module.Do(spv::OpBranchConditional, {condition().id(module), inside, after});
  module.Do(spv::OpLabel, {inside});
  body();
  enter(again);
  module.Do(spv::OpBranch, {header});
  module.Do(spv::OpLabel, {after});
}

void For(Module& module, const Value& begin, const Value& end, const Value& step,
         FunctionRef<void(Value)> body, spv::LoopControlMask hint) {
  if (AreKnown(begin, end) && step.is_literal() && end.bits() - begin.bits() <= step.bits()) {
    return If(begin < end, [&] { body(begin); });
  }
  const Variable counter(module, begin);
  While(
      module, [&] { return counter < end; },
      [&] {
        const Value now = counter;
        body(now);
        counter.Set(now + step);
      },
      hint);
}

Pack Guarded(const Value& condition, const Pack& otherwise, FunctionRef<Pack()> compute) {
  if (condition.Is(1)) return compute();
  if (condition.is_literal()) return otherwise;
  InlineVector<Variable, Pack::capacity()> results;
  for (const Value& value : otherwise) results.push_back({*condition.module(), value});
  If(condition, [&] {
    const Pack computed = compute();
    for (int i = 0; i < results.size(); ++i) results[i].Set(computed[i]);
  });
  Pack values;
  for (const Variable& result : results) values.push_back(result);
  return values;
}

}  // namespace tiercel::vulkan
