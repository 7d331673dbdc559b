#include "dnn/reference/evaluate.h"

#include <algorithm>

#include "dnn/core/dispatch.h"
#include "dnn/core/elements.h"
#include "dnn/core/shape_inference.h"
#include "dnn/core/views.h"
#include "dnn/reference/reference.h"

namespace tiercel::reference {
namespace {

// The operands of one step, with their addresses.
struct Step {
  void AddInput(const TensorDesc& desc, const void* data, std::span<const int64_t> values = {}) {
    inputs.emplace_back().desc = desc;
    inputs.back().host_values = values;
    sources.push_back(data);
  }
  void AddOutput(const TensorDesc& desc, void* data) {
    outputs.emplace_back().desc = desc;
    targets.push_back(data);
  }

  Status Run(const Op& op) {
    if (std::ranges::all_of(outputs, [](const Operand& y) { return y.desc.elements() == 0; })) {
      return {};
    }
    Allocator allocator;
    BumpAllocator pool(allocator);
    Problem problem({nullptr, nullptr, &pool}, op, Precision::kFp32, inputs, outputs);
    Prepared prepared = Dispatch(Algorithms(), problem).prepared;
    TIERCEL_TRY(std::move(prepared.failure));
    if (prepared.kernel == nullptr) {
      return Error(StatusCode::kInternal, "%s has no reference kernel", NameOf(op));
    }
    TIERCEL_ASSIGN(void* workspace, pool.Allocate(prepared.workspace_bytes));
    return prepared.kernel->Run({sources, targets, workspace});
  }

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<const void*> sources;
  std::vector<void*> targets;
};

Status Copy(const View& from, const void* source, const View& to, std::byte* target) {
  if (to.desc.elements() == 0) return {};
  const auto width = static_cast<int64_t>(SizeOf(to.desc.type));
  Step step;
  step.AddInput(from.desc, static_cast<const std::byte*>(source) + from.offset * width);
  step.AddOutput(to.desc, target + to.offset * width);
  return step.Run(CopyOp(to.desc.type));
}

TensorDesc DescOf(const TensorRef& tensor) { return TensorDesc::Dense(tensor.type, tensor.shape); }

Status Concatenate(int axis, std::span<const TensorRef> parts, HostTensor& whole) {
  View place = {DescOf(whole.ref())};
  for (const TensorRef& part : parts) {
    place.desc.shape = part.shape;
    TIERCEL_TRY(Copy({DescOf(part)}, part.data, place, whole.bytes.data()));
    place.offset += part.shape[axis] * place.desc.strides[axis];
  }
  return {};
}

Status Fill(const Op& op, std::span<const TensorRef> inputs, std::span<const ShapeInput> shapes,
            std::span<HostTensor> outputs) {
  HostTensor& first = outputs[0];
  if (const auto* expression = std::get_if<ShapeExprOp>(&op)) {
    TIERCEL_ASSIGN(const ShapeExprValues values, EvaluateShapeExpr(*expression, shapes));
    std::ranges::copy(std::as_bytes(std::span<const int64_t>(values)), first.bytes.begin());
    return {};
  }
  if (const auto* concat = std::get_if<ConcatOp>(&op)) {
    return Concatenate(concat->axis, inputs, first);
  }
  if (IsView(op)) {
    if (first.bytes.empty()) return {};
    const View view = *MakeView(op, DescOf(inputs[0]), shapes, first.shape);
    return Copy(view, inputs[0].data, {DescOf(first.ref())}, first.bytes.data());
  }
  if (OperandsOf(op).in_place) {
    std::copy_n(static_cast<const std::byte*>(inputs[0].data), first.bytes.size(),
                first.bytes.begin());
  }
  Step step;
  for (size_t i = 0; i < inputs.size(); ++i) {
    step.AddInput(DescOf(inputs[i]), inputs[i].data, shapes[i].host_values);
  }
  for (HostTensor& output : outputs) step.AddOutput(DescOf(output.ref()), output.bytes.data());
  return step.Run(op);
}

}  // namespace

Result<std::vector<HostTensor>> Evaluate(const Op& op, std::span<const TensorRef> inputs) {
  std::vector<std::vector<int64_t>> host_values(inputs.size());
  std::vector<ShapeInput> shapes;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const TensorRef& input = inputs[i];
    if (i >= OperandsOf(op).first_host) {
      host_values[i].resize(ElementCount(input.shape));
      ConvertElements(input.data, input.type, host_values[i].data(), DType::kInt64,
                      std::ssize(host_values[i]));
    }
    shapes.push_back({input.type, input.shape, host_values[i]});
  }
  TIERCEL_ASSIGN(const InferredOutputs descs, InferOutputs(op, shapes));
  std::vector<HostTensor> outputs;
  for (const TensorDesc& desc : descs) {
    outputs.push_back({desc.type, desc.shape, std::vector<std::byte>(desc.dense_bytes())});
  }
  TIERCEL_TRY(Fill(op, inputs, shapes, outputs));
  return outputs;
}

}  // namespace tiercel::reference
