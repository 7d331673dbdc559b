#include "graph/ir/contents.h"

#include <algorithm>

#include "dnn/core/elements.h"
#include "dnn/core/views.h"

namespace tiercel::graph {
namespace {

using Contents = std::vector<Dim>;

bool IsTrackedType(DType type) {
  return !IsFloat(type) && !IsNarrow(type) && !IsOpaque(type) && type != DType::kUint64;
}

Dim Decide(bool yes, bool no) { return yes ? Dim(1) : no ? Dim(0) : Dim::Unknown(); }

// `value` as an element of `type`. Sizes are taken to fit the int32 that a model casts them to.
Dim Narrow(const Symbols& symbols, const Dim& value, DType type) {
  if (!IsTrackedType(type)) return Dim::Unknown();
  if (type == DType::kBool) return Decide(symbols.ProveDifferent(value, 0), value == 0);
  if (value.number()) return CastScalar({.integer = value.offset()}, DType::kInt64, type).integer;
  return type == DType::kInt64 || (type == DType::kInt32 && value.atom()) ? value : Dim::Unknown();
}

Dim Execute(Symbols& symbols, const Instruction& instruction, const Dim& a, const Dim& b,
            const Dim& c) {
  const auto natural = [&] { return symbols.ProveLessEqual(0, a) && symbols.ProveLessEqual(0, b); };
  const bool logical = instruction.type == DType::kBool;
  switch (instruction.opcode) {
    case Opcode::kConstant:
      return instruction.immediate;
    case Opcode::kCast:
      return a;
    case Opcode::kSelect:
      return a == 1 || b == c ? b : a == 0 ? c : Dim::Unknown();
    case Opcode::kAdd:
      return a + b;
    case Opcode::kSub:
      return a - b;
    case Opcode::kMul:
      return a * b;
    case Opcode::kNeg:
      return Dim(0) - a;
    case Opcode::kAbs:
      return symbols.Max(a, Dim(0) - a);
    case Opcode::kMin:
      return symbols.Min(a, b);
    case Opcode::kMax:
      return symbols.Max(a, b);
    case Opcode::kDiv:
      if (natural()) return symbols.FloorDiv(a, b);
      return DivideExactly(a, b).value_or(Dim::Unknown());
    case Opcode::kMod:
    case Opcode::kRem:
      return natural() && b != 0 ? a - b * symbols.FloorDiv(a, b) : Dim::Unknown();
    case Opcode::kEqual:
      return Decide(a == b, symbols.ProveDifferent(a, b));
    case Opcode::kLess:
      return Decide(symbols.ProveLessEqual(a + 1, b), symbols.ProveLessEqual(b, a));
    case Opcode::kLessEqual:
      return Decide(symbols.ProveLessEqual(a, b), symbols.ProveLessEqual(b + 1, a));
    case Opcode::kAnd:
      return logical ? Decide(a == 1 && b == 1, a == 0 || b == 0) : Dim::Unknown();
    case Opcode::kOr:
      return logical ? Decide(a == 1 || b == 1, a == 0 && b == 0) : Dim::Unknown();
    case Opcode::kNot:
      return (logical ? Dim(1) : Dim(-1)) - a;
    default:
      return Dim::Unknown();
  }
}

Dim ElementAt(const Value* value, int64_t index) {
  if (value->is_constant() && IsTrackedType(value->type())) {
    return LoadScalar(value->data(), value->type(), index).integer;
  }
  const auto& contents = value->facts().contents;
  return contents ? (*contents)[index] : Dim::Unknown();
}

// Where a view's element, numbered in row-major order, lies.
int64_t OffsetOf(const TensorDesc& desc, int64_t index) {
  int64_t offset = 0;
  for (int axis = desc.rank() - 1; axis >= 0; --axis) {
    offset += index % desc.shape[axis] * desc.strides[axis];
    index /= desc.shape[axis];
  }
  return offset;
}

// Each fills `result`, which is not empty and starts as Unknown, from inputs of fixed shapes.
class Tracker {
 public:
  Tracker(Symbols& symbols, std::span<Value* const> inputs, std::span<const ShapeInput> fixed,
          const Dims& shape, Contents& result)
      : symbols_(symbols), inputs_(inputs), fixed_(fixed), shape_(shape), result_(result) {}

  void Track(const Op& op) {
    if (IsView(op)) TrackView(op);
    if (const auto* map = std::get_if<MapOp>(&op)) TrackMap(*map);
    if (const auto* concat = std::get_if<ConcatOp>(&op)) TrackConcat(*concat);
    if (const auto* gather = std::get_if<GatherOp>(&op)) TrackGather(*gather);
    if (const auto* reduce = std::get_if<ReduceOp>(&op)) TrackReduce(*reduce);
    if (std::holds_alternative<IotaOp>(op)) {
      for (int i = 0; i < count(); ++i) result_[i] = i;
    }
  }

 private:
  int count() const { return static_cast<int>(result_.size()); }
  TensorDesc Desc(int input) const {
    return TensorDesc::Dense(fixed_[input].type, fixed_[input].shape);
  }
  int64_t Trailing(int input, int axis) const {
    return ElementCount(std::span(fixed_[input].shape).subspan(axis));
  }

  void TrackView(const Op& op) {
    const std::optional<View> view = MakeView(op, Desc(0), fixed_, shape_);
    for (int i = 0; view && i < count(); ++i) {
      result_[i] = ElementAt(inputs_[0], view->offset + OffsetOf(view->desc, i));
    }
  }

  void TrackMap(const MapOp& op) {
    Contents arguments(inputs_.size());
    for (int i = 0; i < count(); ++i) {
      for (int k = 0; k < std::ssize(inputs_); ++k) {
        arguments[k] = ElementAt(inputs_[k], OffsetOf(Broadcasted(Desc(k), shape_), i));
      }
      result_[i] = EvaluateProgram(symbols_, op.program, arguments);
    }
  }

  void TrackConcat(const ConcatOp& op) {
    for (int64_t row = 0, next = 0; next < count(); ++row) {
      for (int k = 0; k < std::ssize(inputs_); ++k) {
        const int64_t width = Trailing(k, op.axis);
        for (int64_t i = 0; i < width; ++i)
          result_[next++] = ElementAt(inputs_[k], row * width + i);
      }
    }
  }

  void TrackGather(const GatherOp& op) {
    if (op.mode != GatherMode::kSlices) return;
    const int64_t size = fixed_[0].shape[op.axis];
    const int64_t inner = Trailing(0, op.axis + 1);
    const int64_t picks = Trailing(1, 0);
    for (int i = 0; i < count(); ++i) {
      const int64_t index = ElementAt(inputs_[1], i / inner % picks).number().value_or(size);
      if (index < -size || index >= size) continue;
      const int64_t row = i / inner / picks * size + (index < 0 ? index + size : index);
      result_[i] = ElementAt(inputs_[0], row * inner + i % inner);
    }
  }

  void TrackReduce(const ReduceOp& op) {
    const auto& elements = inputs_[0]->facts().contents;
    if (count() != 1 || !elements || elements->empty() || op.kind == ReduceKind::kMean) return;
    Dim total = (*elements)[0];
    for (const Dim& element : std::span(*elements).subspan(1)) {
      total = op.kind == ReduceKind::kSum       ? total + element
              : op.kind == ReduceKind::kProduct ? total * element
              : op.kind == ReduceKind::kMin     ? symbols_.Min(total, element)
                                                : symbols_.Max(total, element);
    }
    result_[0] = Narrow(symbols_, total, fixed_[0].type);
  }

  Symbols& symbols_;
  std::span<Value* const> inputs_;
  std::span<const ShapeInput> fixed_;
  const Dims& shape_;
  Contents& result_;
};

}  // namespace

bool IsTracked(const TensorFacts& facts) {
  const std::optional<Dims> shape = facts.shape ? ToNumbers(*facts.shape) : std::nullopt;
  return IsTrackedType(facts.type) && shape && ElementCount(*shape) <= kMaxTrackedElements;
}

Dim EvaluateProgram(Symbols& symbols, ScalarProgram program, std::span<const Dim> inputs) {
  Contents registers(program.size());
  for (size_t i = 0; i < program.size(); ++i) {
    const Instruction& instruction = program[i];
    const uint8_t* operands = instruction.operands;
    if (instruction.opcode == Opcode::kInput) {
      registers[i] = inputs[instruction.immediate];
      continue;
    }
    const Dim exact = Execute(symbols, instruction, registers[operands[0]], registers[operands[1]],
                              registers[operands[2]]);
    registers[i] = Narrow(symbols, exact, instruction.type);
  }
  return registers.back();
}

std::optional<Contents> TrackContents(Symbols& symbols, const Op& op,
                                      std::span<Value* const> inputs, const TensorFacts& output) {
  const Dims shape = ToNumbers(output.shape.value_or(Shape())).value_or(Dims());
  Contents result(ElementCount(shape), Dim::Unknown());
  if (result.empty()) return result;

  std::vector<ShapeInput> fixed;
  std::vector<std::vector<int64_t>> host_values(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const std::optional<Dims> dims = inputs[i]->fixed_shape();
    if (!dims) return std::nullopt;
    if (i >= OperandsOf(op).first_host) {
      std::optional<std::vector<int64_t>> numbers = inputs[i]->integers();
      if (!numbers) return std::nullopt;
      host_values[i] = *std::move(numbers);
    }
    fixed.push_back({inputs[i]->type(), *dims, host_values[i]});
  }
  Tracker(symbols, inputs, fixed, shape, result).Track(op);
  if (std::ranges::all_of(result, &Dim::unknown)) return std::nullopt;
  return result;
}

}  // namespace tiercel::graph
