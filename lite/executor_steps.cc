// The steps that the Executor carries out itself, apart from If and Loop.

#include "dnn/core/elements.h"
#include "lite/executor.h"
#include "lite/text.h"

namespace tiercel::lite {

Status Executor::RunOwnStep(uint32_t region, const format::Step& step) {
  for (const uint32_t value : step.inputs) {
    const format::ConstantInfo* constant = model_.program().regions[region].constant(value);
    if (constant == nullptr) continue;
    TIERCEL_ASSIGN(SlotOf(region, value).tensor, transfers_.OnDevice(*constant));
  }
  const auto input = [&](size_t i) { return SlotOf(region, step.inputs[i]).tensor; };
  const auto output = [&](size_t i) -> Slot& { return SlotOf(region, step.first_output + i); };
  if (std::holds_alternative<IfOp>(step.op)) return RunIf(region, step);
  if (std::holds_alternative<LoopOp>(step.op)) return RunLoop(region, step);
  if (const auto* custom = std::get_if<CustomOp>(&step.op)) {
    return custom_call_.Run(
        *custom, step.inputs.size(), input,
        [&](size_t i, const TensorDesc& desc) { return Fill(output(i), desc); });
  }
  const auto* text = std::get_if<TextOp>(&step.op);
  if (step.output_count != (text != nullptr && text->function == TextFunction::kSplit ? 2 : 1)) {
    return Error(StatusCode::kInvalidModel, "it cannot have %u outputs", step.output_count);
  }
  if (text != nullptr) return RunTextStep(region, step, text->function);
  if (const auto* unbox = std::get_if<UnboxOp>(&step.op))
    return RunUnbox(*unbox, input(0), output(0));
  return RunBox(input(0), output(0));
}

Status Executor::RunBox(const TensorRef& x, Slot& y) {
  if (HandleDepth(x.desc.type) == kMaxHandleDepth)
    return Error(StatusCode::kInvalidModel, "handles nest too deep");
  TIERCEL_ASSIGN(int64_t handle, store_.Box(x, CopyDirection::kWithinDevice));
  TIERCEL_ASSIGN(y.tensor, transfers_.Send({TensorDesc::Dense(Boxed(x.desc.type), {}), &handle},
                                           CopyDirection::kToDevice, y.memory));
  return {};
}

Status Executor::RunUnbox(const UnboxOp& op, const TensorRef& x, Slot& y) {
  if (!IsHandle(x.desc.type))
    return Error(StatusCode::kInvalidModel, "expected a handle, found %s", NameOf(x.desc.type));
  TIERCEL_ASSIGN(const int64_t handle, ReadScalar(x, x.desc.type, "handle"));
  TIERCEL_ASSIGN(y.tensor, store_.Unbox(handle, Unboxed(x.desc.type)));
  if (op.rank < 0 || op.rank == y.tensor.desc.rank()) return {};
  return Error(StatusCode::kInvalidArgument, "expected an item of rank %d, found shape %s", op.rank,
               DimsText(y.tensor.desc.shape).c_str());
}

Status Executor::RunTextStep(uint32_t region, const format::Step& step, TextFunction function) {
  Buffer scratch[TextOp::kOperands.max];
  TensorRef inputs[TextOp::kOperands.max];
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    TIERCEL_ASSIGN(inputs[i],
                   transfers_.FetchDense(SlotOf(region, step.inputs[i]).tensor, scratch[i]));
  }
  uint32_t next = step.first_output;
  return RunText(function, {inputs, step.inputs.size()}, store_.strings(), model_.host(),
                 [&](const TensorRef& output) -> Status {
                   Slot& slot = SlotOf(region, next++);
                   TIERCEL_ASSIGN(slot.tensor,
                                  transfers_.Send(output, CopyDirection::kToDevice, slot.memory));
                   return {};
                 });
}

Result<int64_t> Executor::ReadScalar(const TensorRef& tensor, DType type, const char* role) {
  if (tensor.desc.type != type || tensor.desc.elements() != 1) {
    return Error(StatusCode::kInvalidArgument, "expected one %s as the %s, found %s of shape %s",
                 NameOf(type), role, NameOf(tensor.desc.type), DimsText(tensor.desc.shape).c_str());
  }
  int64_t bytes = 0;
  TIERCEL_TRY(transfers_.Fetch(tensor, &bytes));
  return LoadScalar(&bytes, type, 0).integer;
}

}  // namespace tiercel::lite
