#include "serialization/lowering/tensor.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <numeric>
#include <utility>

#include "serialization/lowering/limits.h"

namespace tiercel::lowering {
namespace {

graph::Values ValuesOf(const Tensors& tensors) {
  graph::Values values;
  for (const Tensor& tensor : tensors) values.push_back(tensor.value());
  return values;
}

Tensor ApplyTo(Opcode opcode, Tensors inputs, const Sizes& operands) {
  const auto typed = std::ranges::find_if(operands, [](auto& x) { return x.tensor().has_value(); });
  const bool numbers_only = typed == operands.end();
  Emitter& emitter = (numbers_only ? inputs.at(0) : *typed->tensor()).emit();
  const DType type = numbers_only ? DType::kInt64 : typed->tensor()->type();
  for (const TensorOrNumber& operand : operands) inputs.push_back(operand.ToTensor(emitter, type));
  return emitter.Wrap(Unwrap(emitter.builder().Apply(opcode, ValuesOf(inputs))));
}

Tensor InFloat32(Emitter& emit, const TensorOrNumber& x) {
  return x.tensor() ? x.tensor()->Cast(DType::kFloat32) : emit.Number(DType::kFloat32, x);
}

}  // namespace

Ints Range(int64_t begin, int64_t end) {
  Ints values(std::max<int64_t>(end - begin, 0));
  std::iota(values.begin(), values.end(), begin);
  return values;
}

Dims ToDims(const Ints& values) {
  if (values.size() > kMaxRank) {
    Unsupported("rank %zu is over the limit of %d", values.size(), kMaxRank);
  }
  return Dims(std::span(values));
}

int Tensor::rank() const {
  if (!value_->has_rank()) {
    throw UnknownRank{{StatusCode::kUnsupported,
                       "the rank of '" + value_->name + "' must be known before the run"},
                      value_};
  }
  return value_->rank();
}

int Tensor::Axis(int64_t axis) const {
  if (axis >= 0 && axis < kMaxRank && !value_->has_rank()) return static_cast<int>(axis);
  if (axis < -rank() || axis >= rank()) {
    Invalid("expected an axis of %s, found %" PRId64, Describe().c_str(), axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

std::optional<int64_t> Tensor::KnownDim(int64_t axis) const {
  return value_->has_rank() ? value_->shape()[Axis(axis)].number() : std::nullopt;
}

int64_t Tensor::FixedDim(int64_t axis) const {
  if (const std::optional<int64_t> size = KnownDim(axis)) return *size;
  Unsupported("dimension %" PRId64 " of %s must be known before the run", axis, Describe().c_str());
}

std::optional<Ints> Tensor::KnownInts() const {
  if (!value_->is_constant() || IsFloat(type())) return value_->integers();
  Ints values(ElementCount(*value_->fixed_shape()));
  ConvertElements(value_->data(), type(), values.data(), DType::kInt64, std::ssize(values));
  return values;
}

std::optional<double> Tensor::KnownReal(int64_t index) const {
  const std::optional<Dims> shape = value_->fixed_shape();
  if (!shape || shape->size() > 1 || index >= ElementCount(*shape)) return std::nullopt;
  if (value_->is_constant()) {
    return CastScalar(LoadScalar(value_->data(), type(), index), type(), DType::kFloat64).real;
  }
  const graph::Node* node = value_->producer();
  if (node == nullptr) return std::nullopt;
  if (const auto* map = node->As<MapOp>(); map != nullptr && map->program.size() == 2 &&
                                           map->program[1].opcode == Opcode::kCast &&
                                           IsFloat(type())) {
    const std::optional<double> source = emit().Wrap(node->input(0)).KnownReal(index);
    if (source) return CastScalar({.real = *source}, DType::kFloat64, type()).real;
  }
  for (int i = 0; node->As<ConcatOp>() != nullptr && i < node->input_count(); ++i) {
    const Tensor part = emit().Wrap(node->input(i));
    const int64_t length = part.KnownDim(0).value_or(INT64_MAX);
    if (index < length) return part.KnownReal(index);
    index -= length;
  }
  return std::nullopt;
}

std::string Tensor::Describe() const {
  std::string text = (value_->name.empty() ? "" : "'" + value_->name + "', ") + NameOf(type());
  if (!value_->has_rank()) return text;
  text += " [";
  for (int axis = 0; axis < rank(); ++axis) {
    text += (axis > 0 ? ", " : "") + (KnownDim(axis) ? std::to_string(FixedDim(axis)) : "?");
  }
  return text + "]";
}

void Tensor::RequireShape(const char* role, const Ints& shape) const {
  if (!value_->has_rank()) return;
  bool fits = rank() == std::ssize(shape);
  std::string expected;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    fits = fits && (shape[axis] < 0 || KnownDim(axis).value_or(shape[axis]) == shape[axis]);
    expected += (axis > 0 ? ", " : "") + (shape[axis] < 0 ? "?" : std::to_string(shape[axis]));
  }
  if (!fits)
    Invalid("expected %s of shape [%s], found %s", role, expected.c_str(), Describe().c_str());
}

Tensor Tensor::Dim(int64_t axis) const {
  if (const std::optional<int64_t> size = KnownDim(axis))
    return emit().Number(DType::kInt64, *size);
  return emit().Wrap(Unwrap(emit().builder().DimOf(value_, Axis(axis))));
}

Sizes Tensor::DimList(int begin, int end) const {
  Sizes sizes;
  for (int axis = begin; axis < end; ++axis) sizes.emplace_back(Dim(axis));
  return sizes;
}

Tensor Tensor::Elements(int begin, int end) const {
  Tensor product = begin < end ? Dim(begin) : emit().Number(DType::kInt64, 1);
  for (int axis = begin + 1; axis < end; ++axis) product = product * Dim(axis);
  return product;
}

Tensor Tensor::Shape() const { return emit().Wrap(Unwrap(emit().builder().ShapeOf(value_))); }

Tensor Tensor::Cast(DType type) const {
  return emit().Wrap(Unwrap(emit().builder().Cast(value_, type)));
}

Tensor Tensor::Transpose(const Ints& permutation) const {
  if (value_->has_rank() && permutation == Range(0, rank())) return *this;
  return emit().Add(TransposeOp{ToDims(permutation)}, {*this});
}

Tensor Tensor::MoveAxis(int64_t from, int64_t to) const {
  Ints order = Range(0, rank());
  order.erase(order.begin() + Axis(from));
  order.insert(order.begin() + Axis(to), Axis(from));
  return Transpose(order);
}

Tensor Tensor::Reshape(const Sizes& target) const {
  return emit().Add(ReshapeOp(), {*this, emit().Join(target)});
}

Tensor Tensor::Squeeze(const Ints& axes) const {
  if (axes.empty()) return *this;
  return emit().Add(ReshapeOp{ReshapeMode::kSqueeze}, {*this, emit().List(axes)});
}

Tensor Tensor::Unsqueeze(const Ints& axes) const {
  if (axes.empty()) return *this;
  return emit().Add(ReshapeOp{ReshapeMode::kUnsqueeze}, {*this, emit().List(axes)});
}

Tensor Tensor::AlongAxis(int axis, int rank) const {
  return this->rank() == 0 ? *this : Unsqueeze(Range(1, rank - axis));
}

Tensor Tensor::Broadcast(const Sizes& shape) const {
  return emit().Add(BroadcastOp(), {*this, emit().Join(shape)});
}

Tensor Tensor::Slice(int64_t axis, const TensorOrNumber& start, const TensorOrNumber& end,
                     int64_t step) const {
  Emitter& e = emit();
  return e.Add(SliceOp(), {*this, e.Join({start}), e.Join({end}), e.List({axis}), e.List({step})});
}

Tensor Tensor::Reverse(int64_t axis) const { return Slice(axis, -1, INT64_MIN, -1); }

Tensor Tensor::Gather(int64_t axis, const TensorOrNumber& indices) const {
  return emit().Add(GatherOp{.axis = Axis(axis)}, {*this, indices.ToTensor(emit(), DType::kInt64)});
}

Tensor Tensor::Pad(int64_t axis, const TensorOrNumber& before, const TensorOrNumber& after,
                   const TensorOrNumber& fill) const {
  Sizes pads(2 * rank(), 0);
  pads[Axis(axis)] = before;
  pads[rank() + Axis(axis)] = after;
  return emit().Add(PadOp(), {*this, fill.ToTensor(emit(), type()), emit().Join(pads)});
}

Tensor Tensor::Reduce(ReduceKind kind, const Ints& axes, bool keep_dims) const {
  return emit().Add(ReduceOp{kind, keep_dims}, {*this, emit().List(axes)});
}

Tensor TensorOrNumber::ToTensor(Emitter& emitter, DType number_type) const {
  if (tensor_) return *tensor_;
  const graph::Builder& builder = emitter.builder();
  if (integer_ && IsInteger(number_type))
    return emitter.Wrap(builder.Integer(*integer_, number_type));
  return emitter.Wrap(
      builder.Scalar(number_type, integer_ ? static_cast<double>(*integer_) : real_));
}

Tensors Emitter::Wrap(const graph::Values& values) {
  Tensors tensors;
  for (graph::Value* value : values) tensors.push_back(Wrap(value));
  return tensors;
}

Emitter::Emitter(graph::Builder& builder, int64_t source_nodes)
    : builder_(&builder),
      step_limit_(kFreeSteps + kStepsPerNode * source_nodes),
      table_elements_left_(kFreeSparseElements) {
  if (source_nodes > kMaxSourceNodes) {
    Unsupported("%" PRId64 " nodes are over the limit of %" PRId64, source_nodes, kMaxSourceNodes);
  }
}

void Emitter::CountStep() {
  if (++steps_ <= step_limit_) return;
  Unsupported("the model unfolds into more than %" PRId64 " steps, the limit for one of its size",
              step_limit_);
}

void Emitter::AllowNodes(int64_t count) {
  count = std::min(count, kMaxExpandedNodes - allowed_nodes_);
  allowed_nodes_ += count;
  step_limit_ += kStepsPerNode * count;
}

void Emitter::CountTable(int64_t rows, int64_t columns, int64_t stored) {
  table_elements_left_ += stored * kElementsPerSparseValue;
  if (rows > 0 && columns > table_elements_left_ / rows) {
    Unsupported("a table of %" PRId64 " by %" PRId64 " is over the limit for one of %" PRId64
                " stored values",
                rows, columns, stored);
  }
  table_elements_left_ -= rows * columns;
}

Tensor Emitter::Wrap(graph::Value* value) {
  CountStep();
  return {*this, value};
}

Tensors Emitter::AddNode(const Op& op, const Tensors& inputs) {
  return Wrap(Unwrap(builder_->AddNode(op, ValuesOf(inputs)))->outputs());
}

Tensor Emitter::Constant(DType type, const Dims& shape, graph::Bytes bytes) {
  return Wrap(builder_->graph().Constant(type, shape, std::move(bytes)));
}

Tensor Emitter::List(const Ints& values) { return Wrap(builder_->Integers(values)); }

Tensor Emitter::Reals(const std::vector<float>& values) {
  return Constant(DType::kFloat32, {std::ssize(values)}, graph::AdoptBytes(values));
}

Tensor Emitter::Join(const Sizes& entries) {
  Tensors parts;
  Ints numbers;  // Those since the last part.
  for (const TensorOrNumber& entry : entries) {
    const Tensor part = entry.ToTensor(*this, DType::kInt64);
    if (const std::optional<Ints> known = part.KnownInts()) {
      numbers.insert(numbers.end(), known->begin(), known->end());
      continue;
    }
    if (!numbers.empty()) parts.push_back(List(std::exchange(numbers, {})));
    parts.push_back((part.value()->rank() == 1 ? part : part.Reshape({-1})).Cast(DType::kInt64));
  }
  if (!numbers.empty() || parts.empty()) parts.push_back(List(numbers));
  return Concat(0, parts);
}

Tensor Emitter::Iota(const TensorOrNumber& count) { return Add(IotaOp(), {Join({count})}); }

graph::Builder::RegionBody Emitter::Adapt(const Body& body, std::exception_ptr& thrown) {
  return [this, &body, &thrown](graph::Builder& inner, const graph::Values& parameters) {
    constexpr int64_t kStepsPerRegion = 30;  // It takes about as long as that many values.
    steps_ += kStepsPerRegion;
    graph::Builder* outer = std::exchange(builder_, &inner);
    Result<graph::Values> results = graph::Values();
    try {
      results = ValuesOf(body(Wrap(parameters)));
    } catch (const Failure& failure) {
      thrown = std::current_exception();
      results = Error(failure.code, "the body failed");
    }
    builder_ = outer;
    return results;
  };
}

Tensors Emitter::Finish(Result<graph::Values> results, const std::exception_ptr& thrown) {
  if (thrown) std::rethrow_exception(thrown);
  return Wrap(Unwrap(std::move(results)));
}

Tensors Emitter::If(Tensor condition, const Body& then_body, const Body& else_body) {
  std::exception_ptr thrown;
  return Finish(builder_->If(condition.value(), Adapt(then_body, thrown), Adapt(else_body, thrown)),
                thrown);
}

Tensors Emitter::Loop(Tensor trip_limit, Tensor condition, const Tensors& initial,
                      const Body& body) {
  std::exception_ptr thrown;
  return Finish(
      builder_->Loop(trip_limit.value(), condition.value(), ValuesOf(initial), Adapt(body, thrown)),
      thrown);
}

std::optional<Failure> Emitter::Try(const std::function<void()>& action) {
  // An If whose branch fails leaves nothing behind, so this one always does.
  bool succeeded = false;
  const Body branch = [&](const Tensors&) -> Tensors {
    action();
    succeeded = true;
    throw Failure();
  };
  try {
    If(Number(DType::kBool, 1), branch, branch);
  } catch (const Failure& failure) {
    if (!succeeded) return failure;
  }
  return std::nullopt;
}

Tensor Apply(Opcode opcode, const TensorOrNumber& a) { return ApplyTo(opcode, {}, {a}); }
Tensor Apply(Opcode opcode, const TensorOrNumber& a, const TensorOrNumber& b) {
  return ApplyTo(opcode, {}, {a, b});
}
Tensor Select(Tensor condition, const TensorOrNumber& a, const TensorOrNumber& b) {
  return ApplyTo(Opcode::kSelect, {condition}, {a, b});
}

Tensor operator+(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kAdd, a, b);
}
Tensor operator-(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kSub, a, b);
}
Tensor operator*(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kMul, a, b);
}
Tensor operator/(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kDiv, a, b);
}
Tensor operator<(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kLess, a, b);
}
Tensor operator<=(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kLessEqual, a, b);
}
Tensor operator&(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kAnd, a, b);
}
Tensor operator|(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kOr, a, b);
}
Tensor operator-(Tensor a) { return Apply(Opcode::kNeg, a); }
Tensor operator!(Tensor a) { return Apply(Opcode::kNot, a); }
Tensor Equal(const TensorOrNumber& a, const TensorOrNumber& b) {
  return Apply(Opcode::kEqual, a, b);
}
Tensor Min(const TensorOrNumber& a, const TensorOrNumber& b) { return Apply(Opcode::kMin, a, b); }
Tensor Max(const TensorOrNumber& a, const TensorOrNumber& b) { return Apply(Opcode::kMax, a, b); }
Tensor Clamp(Tensor x, const TensorOrNumber& low, const TensorOrNumber& high) {
  return Min(Max(x, low), high);
}

Tensor Saturated(Tensor x, DType type) {
  if (!IsInteger(type)) Invalid("expected an integer type, found %s", NameOf(type));
  const double count = std::ldexp(1, BitsOf(type));
  const double low = IsSignedInteger(type) ? -count / 2 : 0;
  // The largest int32 is no float32, and would round up and out of range.
  const double limit = low + count;
  const double below = x.type() == DType::kFloat64
                           ? std::nextafter(limit, 0.0)
                           : std::nextafter(static_cast<float>(limit), 0.0f);
  return Clamp(x, low, std::min(limit - 1, below)).Cast(type);
}

Tensor Quantize(Tensor x, const TensorOrNumber& scale, const TensorOrNumber& zero, DType type) {
  Emitter& emit = x.emit();
  x = x.Cast(DType::kFloat32);
  Tensor divisor = InFloat32(emit, scale);
  // Kernels quantize fastest by one scale, so one for each row or column is applied first.
  if (divisor.value()->rank() != 0) x = x / std::exchange(divisor, InFloat32(emit, 1));
  const Tensor offset = InFloat32(emit, zero);
  if (IsQuantized(type)) {
    return emit.Wrap(
        Unwrap(emit.builder().Quantize(x.value(), divisor.value(), offset.value(), type)));
  }
  return Saturated(Apply(Opcode::kRound, x / divisor) + offset, type);
}

Tensor Dequantize(Tensor q, const TensorOrNumber& scale, const TensorOrNumber& zero) {
  const Tensor factor = InFloat32(q.emit(), scale);
  const Tensor offset = InFloat32(q.emit(), zero);
  // Wider integers are a GEMM's accumulators, whose epilogue takes these steps one by one.
  if (SizeOf(q.type()) > 1) return (q.Cast(DType::kFloat32) - offset) * factor;
  return ApplyTo(Opcode::kDequantize, {q}, {factor, offset});
}

Tensor MeanSquareOverChannels(Tensor x, int64_t size) {
  const Tensor squares = (x * x).Reshape({x.Dim(0), x.Dim(1), x.Elements(2, x.rank())});
  const PoolOp over_channels = {.window = {{1}, {1}, {(size - 1) / 2}, {size / 2}},
                                .kind = PoolKind::kAverage,
                                .kernel = {size},
                                .count_padding = true};
  return x.emit().Add(over_channels, {squares}).Reshape({x.Shape()});
}

Tensor Sum(const Tensors& terms) {
  Tensor total = terms.at(0);
  for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return total;
}

bool ProvablyEqual(Tensor a, const TensorOrNumber& b) { return Equal(a, b).KnownInts() == Ints{1}; }

Tensor Concat(int64_t axis, const Tensors& parts) {
  if (parts.empty()) Invalid("expected something to concatenate, found nothing");
  const auto ranked = std::ranges::find_if(parts, [](auto& x) { return x.value()->has_rank(); });
  const ConcatOp op = {(ranked != parts.end() ? *ranked : parts[0]).Axis(axis)};
  return parts.size() == 1 ? parts[0] : parts[0].emit().Add(op, parts);
}

Tensor MatMul(Tensor a, Tensor b) { return a.emit().Add(MatMulOp(), {a, b}); }

Sizes Chain(Sizes first, const Sizes& second, const Sizes& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

}  // namespace tiercel::lowering
