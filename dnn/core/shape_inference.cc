#include "dnn/core/shape_inference.h"

#include <algorithm>

#include "dnn/core/shape_rules/infer.h"

namespace tiercel {
namespace {

// An integer that saturates, so that an overflow ends as a size that IsValidShape refuses.
struct Extent {
  Extent() = default;
  explicit Extent(int64_t number) : value(number) {}

  static Extent Saturated(__int128 wide) {
    return Extent(static_cast<int64_t>(std::clamp<__int128>(wide, INT64_MIN, INT64_MAX)));
  }
  friend Extent operator+(Extent a, Extent b) { return Saturated(__int128{a.value} + b.value); }
  friend Extent operator-(Extent a, Extent b) { return Saturated(__int128{a.value} - b.value); }
  friend Extent operator*(Extent a, Extent b) { return Saturated(__int128{a.value} * b.value); }

  int64_t value = 0;
};

Dims Numbers(const ShapeOf<Extent>& shape) {
  Dims dims;
  for (const Extent extent : shape) dims.push_back(extent.value);
  return dims;
}

class ConcreteContext {
 public:
  using Dim = Extent;

  // Only AddOutput needs `outputs`.
  explicit ConcreteContext(std::span<const ShapeInput> inputs, InferredOutputs* outputs = nullptr)
      : inputs_(inputs), outputs_(outputs) {}

  int input_count() const { return static_cast<int>(inputs_.size()); }
  DType type(int input) const { return inputs_[input].type; }
  ShapeOf<Dim> shape(int input) const {
    ShapeOf<Dim> shape;
    for (const int64_t size : inputs_[input].shape) shape.push_back(Dim(size));
    return shape;
  }
  Dim Value(int input, int k) const { return Dim(inputs_[input].host_values[k]); }
  void AddOutput(DType type, const ShapeOf<Dim>& shape) {
    outputs_->push_back({type, Numbers(shape), {}});
  }

  static std::optional<int64_t> Known(Dim dim) { return dim.value; }
  static std::optional<bool> IsNegative(Dim dim) { return dim.value < 0; }
  static bool RequireEqual(Dim a, Dim b) { return a.value == b.value; }
  static std::optional<Dim> Broadcast(Dim a, Dim b) {
    if (a.value == 1) return b;
    if (b.value == 1 || a.value == b.value) return a;
    return std::nullopt;
  }
  static Dim FloorDiv(Dim a, Dim b) {
    if (b.value == 0) return Dim(0);
    if (b.value == -1) return Dim(0) - a;
    const bool rounded_up = a.value % b.value != 0 && (a.value < 0) != (b.value < 0);
    return Dim(a.value / b.value - (rounded_up ? 1 : 0));
  }
  static Dim Min(Dim a, Dim b) { return a.value < b.value ? a : b; }
  static Dim Max(Dim a, Dim b) { return a.value < b.value ? b : a; }
  static Dim Fresh() { return Dim(-1); }
  static DimsText Text(const ShapeOf<Dim>& shape) { return DimsText(Numbers(shape)); }

 private:
  std::span<const ShapeInput> inputs_;
  InferredOutputs* outputs_;
};

}  // namespace

Result<InferredOutputs> InferOutputs(const Op& op, std::span<const ShapeInput> inputs) {
  InferredOutputs outputs;
  TIERCEL_TRY(InferOutputs(op, inputs, outputs));
  return outputs;
}

Status InferOutputs(const Op& op, std::span<const ShapeInput> inputs, InferredOutputs& outputs) {
  outputs.clear();
  ConcreteContext context(inputs, &outputs);
  TIERCEL_TRY(InferShapes(context, op));
  for (TensorDesc& output : outputs) {
    if (!IsValidShape(output.shape)) {
      return Error(StatusCode::kInvalidModel, "a result of shape %s is negative or too large",
                   DimsText(output.shape).c_str());
    }
    output = TensorDesc::Dense(output.type, output.shape);
  }
  return {};
}

Result<ShapeExprValues> EvaluateShapeExpr(const ShapeExprOp& op,
                                          std::span<const ShapeInput> inputs) {
  ConcreteContext context(inputs);
  TIERCEL_ASSIGN(const auto stack, shape_rules::EvaluateShapeExpr(context, op));
  ShapeExprValues values;
  for (const Extent extent : stack) values.push_back(extent.value);
  return values;
}

SliceWalk ResolveSlice(std::span<const ShapeInput> inputs) {
  ConcreteContext context(inputs);
  const Dims& shape = inputs[0].shape;
  SliceWalk walk = {Dims(shape.size(), 0), Dims(shape.size(), 1)};
  for (int k = 0; k < static_cast<int>(inputs[3].host_values.size()); ++k) {
    const int64_t given = inputs[3].host_values[k];
    const int64_t axis = given < 0 ? given + shape.size() : given;
    const int64_t step = inputs[4].host_values[k];
    const auto range = shape_rules::SelectRange(context, k, Extent(shape[axis]), step);
    // A step that is never taken may be too large to multiply by a stride.
    if (range.count.value > 0) walk.first[axis] = range.first.value;
    if (range.count.value > 1) walk.steps[axis] = step;
  }
  return walk;
}

}  // namespace tiercel
