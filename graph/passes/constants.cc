// The reference kernels take tens of nanoseconds an element, so what is done to every weight of a
// model has a direct path here.

#include "graph/passes/constants.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "dnn/reference/evaluate.h"
#include "graph/passes/match.h"

namespace tiercel::graph {
namespace {

Dims DimsOf(const Value* value) { return value->fixed_shape().value_or(Dims()); }
TensorDesc DescOf(const Value* value) { return TensorDesc::Dense(value->type(), DimsOf(value)); }

// Writes the elements of the view `from`, from dimension `axis` on, densely.
template <class Word>
Word* Gather(const TensorDesc& from, int axis, const Word* source, Word* target) {
  const int64_t rows = from.shape[axis];
  const int64_t row_stride = from.strides[axis];
  if (axis + 2 < from.rank()) {
    for (int64_t i = 0; i < rows; ++i)
      target = Gather(from, axis + 1, source + i * row_stride, target);
    return target;
  }
  const int64_t columns = axis + 1 < from.rank() ? from.shape.back() : 1;
  // A band's cache lines stay in L1 while its rows are walked.
  constexpr int64_t kBand = 16;
  for (int64_t first = 0; first < columns; first += kBand) {
    const int64_t last = std::min(first + kBand, columns);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = first; j < last; ++j) {
        target[i * columns + j] = source[i * row_stride + j * from.strides.back()];
      }
    }
  }
  return target + rows * columns;
}

template <class Word>
void GatherAs(const TensorDesc& from, const std::byte* source, std::byte* target) {
  Gather(from, 0, reinterpret_cast<const Word*>(source), reinterpret_cast<Word*>(target));
}

void Transpose(const Value* x, const Dims& permutation, std::byte* target) {
  TensorDesc from = Transposed(DescOf(x), permutation);
  CoalesceDims({&from, 1});
  const size_t width = SizeOf(x->type());
  if (width == 1) GatherAs<uint8_t>(from, x->data(), target);
  if (width == 2) GatherAs<uint16_t>(from, x->data(), target);
  if (width == 4) GatherAs<uint32_t>(from, x->data(), target);
  if (width == 8) GatherAs<uint64_t>(from, x->data(), target);
}

void Concatenate(const Node& node, int axis, std::byte* target) {
  const Dims shape = DimsOf(node.output());
  const int64_t rows = ElementCount(std::span(shape).first(axis));
  for (int64_t row = 0; row < rows; ++row) {
    for (const Value* part : node.inputs()) {
      const size_t width = part->byte_size() / rows;
      if (width > 0) std::memcpy(target, part->data() + row * width, width);
      target += width;
    }
  }
}

// Whether the node scales a float32 tensor by a scalar or along its first or last dimension.
bool IsScaling(const Node& node) {
  if (PrimitiveOpcode(node) != Opcode::kMul || node.output()->type() != DType::kFloat32 ||
      node.output()->rank() == 0 || !SameShape(node.input(0), node.output())) {
    return false;
  }
  const Shape factors = Padded(node.input(1)->shape(), node.output()->rank());
  return Product(factors) == factors[0] || Product(factors) == factors.back();
}

void Scale(const Node& node, float* target) {
  const auto* source = reinterpret_cast<const float*>(node.input(0)->data());
  const auto* factors = reinterpret_cast<const float*>(node.input(1)->data());
  const int64_t count = ElementCount(DimsOf(node.input(1)));
  const int64_t others = ElementCount(DimsOf(node.output())) / count;
  if (count > 1 && node.input(1)->shape().back() == count) {
    for (int64_t i = 0; i < others; ++i) {
      for (int64_t j = 0; j < count; ++j) *target++ = *source++ * factors[j];
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < others; ++j) *target++ = *source++ * factors[i];
  }
}

// Null if the node has no direct path.
Bytes EvaluateDirectly(const Node& node) {
  if (node.output()->byte_size() == 0) return nullptr;
  if (node.As<ReshapeOp>() != nullptr) {
    return node.input(0)->byte_size() == node.output()->byte_size() ? node.input(0)->bytes()
                                                                    : nullptr;
  }
  const auto* transpose = node.As<TransposeOp>();
  const auto* concat = node.As<ConcatOp>();
  if (transpose == nullptr && concat == nullptr && !IsScaling(node)) return nullptr;
  const std::shared_ptr<std::byte> bytes = AllocateBytes(node.output()->byte_size());
  if (bytes == nullptr) return nullptr;
  if (transpose != nullptr) {
    Transpose(node.input(0), transpose->permutation, bytes.get());
  } else if (concat != nullptr) {
    Concatenate(node, concat->axis, bytes.get());
  } else {
    Scale(node, reinterpret_cast<float*>(bytes.get()));
  }
  return bytes;
}

}  // namespace

std::optional<Values> EvaluateNode(Graph& graph, const Node& node) {
  if (Bytes bytes = EvaluateDirectly(node)) {
    return Values{graph.Constant(node.output()->type(), DimsOf(node.output()), std::move(bytes))};
  }
  std::vector<reference::TensorRef> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back({input->type(), DimsOf(input), input->data()});
  }
  Result<std::vector<reference::HostTensor>> outputs = reference::Evaluate(node.op(), inputs);
  if (!outputs.ok()) return std::nullopt;
  Values constants;
  for (reference::HostTensor& y : *outputs) {
    constants.push_back(graph.Constant(y.type, y.shape, AdoptBytes(std::move(y.bytes))));
  }
  return constants;
}

}  // namespace tiercel::graph
