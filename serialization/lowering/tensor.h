#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/builder.h"
#include "serialization/lowering/failure.h"

// The language that lowerings are written in: each operation on a Tensor adds core operators to the
// graph, or throws the failure of their shape rule.
//
//   Select(x < 0, alpha * Apply(Opcode::kExpm1, x), x)
//   x.Reshape({x.Dim(0), -1, groups}).Reduce(ReduceKind::kMean, {1})

namespace tiercel::lowering {

class Emitter;
class TensorOrNumber;
class Tensor;

using Ints = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;
// The entries of a shape or of another list: numbers, and int64 tensors of rank 0 or 1.
using Sizes = std::vector<TensorOrNumber>;

// begin, begin + 1, ..., end - 1.
Ints Range(int64_t begin, int64_t end);
// Throws if there are more than kMaxRank.
Dims ToDims(const Ints& values);

// What Tensor::rank throws.
struct UnknownRank : Failure {
  graph::Value* value;
};

// Axes may count from the end.
class Tensor {
 public:
  Tensor(Emitter& emitter, graph::Value* value) : emitter_(&emitter), value_(value) {}

  Emitter& emit() const { return *emitter_; }
  graph::Value* value() const { return value_; }

  // ---- What is known while importing ----

  DType type() const { return value_->type(); }
  int rank() const;  // Throws UnknownRank.
  // Checked, and counted from the front.
  int Axis(int64_t axis) const;
  std::optional<int64_t> KnownDim(int64_t axis) const;
  int64_t FixedDim(int64_t axis) const;  // Throws if unknown.
  std::optional<Ints> KnownInts() const;
  // An element of a list or scalar that constants make up, through Concat and Cast.
  std::optional<double> KnownReal(int64_t index) const;
  std::string Describe() const;  // "'name', float32 [batch, 3]"
  // Throws, calling this tensor `role`, if it provably has another shape. -1 is any size.
  void RequireShape(const char* role, const Ints& shape) const;

  // ---- Sizes, as int64 ----

  Tensor Dim(int64_t axis) const;  // Of rank 0.
  Sizes DimList(int begin, int end) const;
  Tensor Elements(int begin, int end) const;  // The product of those dimensions, of rank 0.
  Tensor Shape() const;

  // ---- Operations ----

  Tensor Cast(DType type) const;
  Tensor Transpose(const Ints& permutation) const;
  Tensor MoveAxis(int64_t from, int64_t to) const;
  Tensor Reshape(const Sizes& target) const;  // One -1 stands for what is left.
  Tensor Squeeze(const Ints& axes) const;
  Tensor Unsqueeze(const Ints& axes) const;
  // A list, or a scalar, laid along `axis` so that it broadcasts against a tensor of `rank`.
  Tensor AlongAxis(int axis, int rank) const;
  Tensor Broadcast(const Sizes& shape) const;
  Tensor Slice(int64_t axis, const TensorOrNumber& start, const TensorOrNumber& end,
               int64_t step = 1) const;
  Tensor Reverse(int64_t axis) const;
  Tensor Gather(int64_t axis, const TensorOrNumber& indices) const;
  Tensor Pad(int64_t axis, const TensorOrNumber& before, const TensorOrNumber& after,
             const TensorOrNumber& fill) const;
  Tensor Reduce(ReduceKind kind, const Ints& axes, bool keep_dims = false) const;

 private:
  Emitter* emitter_;
  graph::Value* value_;
};

// A tensor, or a number that takes the type of the tensors that it meets.
class TensorOrNumber {
 public:
  TensorOrNumber(Tensor tensor) : tensor_(tensor) {}
  TensorOrNumber(std::integral auto number) : integer_(number) {}
  TensorOrNumber(std::floating_point auto number) : real_(number) {}

  const std::optional<Tensor>& tensor() const { return tensor_; }
  Tensor ToTensor(Emitter& emitter, DType number_type) const;

 private:
  std::optional<Tensor> tensor_;
  std::optional<int64_t> integer_;
  double real_ = 0;
};

// Adds nodes to the region that is being built.
class Emitter {
 public:
  // `source_nodes` is the size of the source model, which sets how much it may be lowered to.
  Emitter(graph::Builder& builder, int64_t source_nodes);

  graph::Builder& builder() const { return *builder_; }
  void SetSource(std::string_view name) const { builder_->SetSource(name); }
  // Each value is a step. Throws once there are far more than a model of this size needs, since
  // nested loops and unrolled sequences can multiply without end.
  void CountStep();
  // For a node that unfolds as a function of that many nodes would. All such share one limit.
  void AllowNodes(int64_t count);
  Tensor Wrap(graph::Value* value);
  // To call before spreading the file's `stored` values over a dense table. Throws once all such
  // tables are far larger than what is stored for them.
  void CountTable(int64_t rows, int64_t columns, int64_t stored);

  Tensors AddNode(const Op& op, const Tensors& inputs);
  Tensor Add(const Op& op, const Tensors& inputs) { return AddNode(op, inputs)[0]; }

  Tensor Constant(DType type, const Dims& shape, graph::Bytes bytes);
  Tensor Number(DType type, const TensorOrNumber& number) { return number.ToTensor(*this, type); }
  Tensor List(const Ints& values);
  Tensor Reals(const std::vector<float>& values);
  Tensor Join(const Sizes& entries);  // As one int64 list.
  Tensor Iota(const TensorOrNumber& count);

  // As graph::Builder's.
  using Body = std::function<Tensors(const Tensors& parameters)>;
  Tensors If(Tensor condition, const Body& then_body, const Body& else_body);
  Tensors Loop(Tensor trip_limit, Tensor condition, const Tensors& initial, const Body& body);
  // The failure of `action`, if it has one. What it adds is dropped either way.
  std::optional<Failure> Try(const std::function<void()>& action);

 private:
  Tensors Wrap(const graph::Values& values);
  // What `body` throws goes to `thrown`, so that the Builder can drop its regions first.
  graph::Builder::RegionBody Adapt(const Body& body, std::exception_ptr& thrown);
  Tensors Finish(Result<graph::Values> results, const std::exception_ptr& thrown);

  graph::Builder* builder_;
  int64_t step_limit_;
  int64_t steps_ = 0;
  int64_t allowed_nodes_ = 0;
  int64_t table_elements_left_;
};

// One scalar instruction on broadcast operands, of which at least one is a tensor.
Tensor Apply(Opcode opcode, const TensorOrNumber& a);
Tensor Apply(Opcode opcode, const TensorOrNumber& a, const TensorOrNumber& b);
Tensor Select(Tensor condition, const TensorOrNumber& a, const TensorOrNumber& b);

Tensor operator+(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator-(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator*(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator/(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator<(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator<=(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator&(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator|(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator-(Tensor a);
Tensor operator!(Tensor a);
Tensor Equal(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor Min(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor Max(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor Clamp(Tensor x, const TensorOrNumber& low, const TensorOrNumber& high);

// Clamps whole floats to an integer type's range, and casts them to it.
Tensor Saturated(Tensor x, DType type);
// The instructions of those names, with `x`, the scale and the zero point cast to float32 first.
// Quantize takes any integer type, or float8_e4m3fn.
Tensor Quantize(Tensor x, const TensorOrNumber& scale, const TensorOrNumber& zero, DType type);
Tensor Dequantize(Tensor q, const TensorOrNumber& scale, const TensorOrNumber& zero);

// For LRN, of x [N, C, ...]: the mean of the squares over a window of `size` channels, which
// reaches further ahead than back if that is even. Channels past the ends count as zeros.
Tensor MeanSquareOverChannels(Tensor x, int64_t size);

Tensor Sum(const Tensors& terms);  // Of at least one.

Tensor Concat(int64_t axis, const Tensors& parts);
Tensor MatMul(Tensor a, Tensor b);

// Whether two integers of one element are provably equal.
bool ProvablyEqual(Tensor a, const TensorOrNumber& b);

// One list after the other.
Sizes Chain(Sizes first, const Sizes& second, const Sizes& third = {});

}  // namespace tiercel::lowering
