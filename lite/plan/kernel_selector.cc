#include "lite/plan/kernel_selector.h"

#include <algorithm>
#include <optional>

#include "dnn/core/groups.h"
#include "dnn/core/interrupt.h"
#include "dnn/core/views.h"
#include "dnn/reference/reference.h"
#include "lite/plan/host_fallback.h"

namespace tiercel::lite {
namespace {

// An array on the stack that constructs only what it holds. An InlineVector of this many tensor
// descriptions would spend the planner's budget for a step on clearing them.
template <class T, size_t kCapacity>
class StackList {
 public:
  StackList() {}  // NOLINT(modernize-use-equals-default): that would initialise the items.
  T& push_back(const T& item) {
    return Build([&] { return item; });
  }
  // Adds what `make` returns, without a copy.
  template <class Make>
  T& Build(Make make) {
    if (size_ == kCapacity) __builtin_trap();
    return *new (&items_[size_++]) T(make());
  }
  std::span<T> items() { return {items_, size_}; }

 private:
  union {
    T items_[kCapacity];
  };
  size_t size_ = 0;
};

constexpr size_t kMaxCallOutputs = InferredOutputs::capacity();

// How many of its first inputs it multiplies as floats.
size_t FactorCount(const Op& op) {
  if (std::holds_alternative<AttentionOp>(op) || std::holds_alternative<PackedAttentionOp>(op))
    return 3;
  if (std::holds_alternative<PagedAttentionOp>(op)) return 1;
  return EpilogueOf(op) != nullptr ? kFirstEpilogueOperand : 0;
}

// The first operand of an fp32 GEMM that is stored in a narrower type, if any. Algorithms
// multiply in their operands' type, and would then overflow where the step is marked not to.
std::optional<size_t> FindNarrowOperand(const Call& call) {
  if (call.precision != Precision::kFp32) return std::nullopt;
  for (size_t i = 0, count = FactorCount(*call.op); i < count; ++i) {
    const TensorView& operand = call.inputs[i];
    if (operand.declared_type == DType::kFloat32 && operand.desc.type != operand.declared_type)
      return i;
  }
  return std::nullopt;
}

bool MultipliesFloat8(const Call& call) {
  const ScalarProgram* epilogue = EpilogueOf(*call.op);
  return epilogue != nullptr && !epilogue->empty() &&
         call.inputs[0].declared_type == DType::kFloat8E4M3Fn;
}

}  // namespace

// A Call as an algorithm sees it.
class KernelSelector::Offer {
 public:
  Problem Make(const Call& call, const PlanBuilder& builder, const PrepareContext& context) {
    call_ = &call;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const DType type = builder.InputType(call.inputs[i], call.precision);
      Operand& operand = inputs_.Build([&] { return builder.Describe(call.inputs[i], type); });
      if (static_cast<int>(i) >= OperandsOf(*call.op).first_host) {
        operand.host_values = call.shapes[i].host_values;
        operand.unused = true;
      }
    }
    for (const TensorView& output : call.outputs) {
      outputs_.Build([&] { return builder.Describe(output, output.desc.type); });
    }
    return {context, *call.op, call.precision, inputs(), outputs()};
  }

  const Call& call() const { return *call_; }
  std::span<Operand> inputs() { return inputs_.items(); }
  std::span<Operand> outputs() { return outputs_.items(); }

 private:
  const Call* call_ = nullptr;
  StackList<Operand, kMaxCallInputs> inputs_;
  StackList<Operand, kMaxCallOutputs> outputs_;
};

Status KernelSelector::Emit(const Call& call) {
  if (std::ranges::all_of(call.outputs,
                          [](const TensorView& t) { return t.desc.elements() == 0; })) {
    return {};
  }
  if (const std::optional<size_t> narrow = FindNarrowOperand(call)) {
    StackList<TensorView, kMaxCallInputs> inputs;
    for (const TensorView& input : call.inputs) inputs.push_back(input);
    TIERCEL_ASSIGN(inputs.items()[*narrow],
                   EmitDenseCopy(call, call.inputs[*narrow], DType::kFloat32));
    Call widened = call;
    widened.inputs = inputs.items();
    return Emit(widened);
  }
  const char* reason = nullptr;
  bool emitted = false;
  if (!call.now) {
    TIERCEL_ASSIGN(emitted, TryBackend(call, Backend::kDevice, reason));
    if (!emitted) {
      TIERCEL_ASSIGN(emitted, TryWithoutEpilogue(call));
    }
    if (!emitted && MultipliesFloat8(call)) return EmitWidened(call);
  }
  if (!emitted) {
    TIERCEL_ASSIGN(emitted, TryBackend(call, Backend::kReference, reason));
  }
  return emitted ? Status() : Error(StatusCode::kUnsupported, "no kernel handles %s", reason);
}

Status KernelSelector::EmitCopy(const Call& context, const TensorView& source,
                                const TensorView& target) {
  // A copy into float32 must not fetch a constant in a narrower type.
  const bool lowered = target.desc.type != target.declared_type;
  return Emit({.op = &CopyOp(source.declared_type),
               .step = context.step,
               .precision = lowered ? model_.precision() : Precision::kFp32,
               .now = context.now,
               .inputs = {&source, 1},
               .shapes = {},
               .outputs = {&target, 1},
               .auxiliary = true});
}

Result<TensorView> KernelSelector::AddScratch(const Call& call, DType declared_type,
                                              const TensorDesc& desc) {
  if (!call.now) return builder_.AddTemporary(declared_type, desc);
  TIERCEL_ASSIGN(TensorView literal, builder_.AddLiteral(desc));
  literal.declared_type = declared_type;
  return literal;
}

Result<TensorView> KernelSelector::EmitDenseCopy(const Call& context, const TensorView& source,
                                                 DType type) {
  TIERCEL_ASSIGN(const TensorView copy, AddScratch(context, source.declared_type,
                                                   TensorDesc::Dense(type, source.desc.shape)));
  TIERCEL_TRY(EmitCopy(context, source, copy));
  return copy;
}

Result<bool> KernelSelector::TryBackend(const Call& call, Backend backend, const char*& reason) {
  const bool on_device = backend == Backend::kDevice;
  const PrepareContext context = {on_device ? &model_.device() : nullptr,
                                  on_device ? &model_.device_weights() : &model_.host_weights(),
                                  &builder_.pool()};
  Offer offer;
  Problem problem = offer.Make(call, builder_, context);
  if (const Choice* kept = on_device ? memo_.Find(problem) : nullptr) {
    TIERCEL_TRY(Commit({&offer, 1}, *kept, false));
    return true;
  }
  Choice choice =
      Dispatch(on_device ? model_.algorithms().single : reference::Algorithms(), problem);
  reason = choice.prepared.declined;
  if (reason != nullptr) return false;
  const bool through_host = !on_device && !call.now && !model_.device().is_host();
  if (through_host && choice.prepared.failure.ok()) {
    choice.prepared = RunThroughHost(choice.prepared, problem);
  }
  TIERCEL_TRY(std::move(choice.prepared.failure));
  if (on_device) TIERCEL_TRY(memo_.Keep(problem, choice));
  TIERCEL_TRY(Commit({&offer, 1}, choice, through_host));
  return true;
}

Result<bool> KernelSelector::TryWithoutEpilogue(const Call& call) {
  const ScalarProgram* epilogue = EpilogueOf(*call.op);
  if (epilogue == nullptr || epilogue->empty()) return false;
  const DType accumulator_type = AccumulatorType(call.inputs[0].declared_type);
  TIERCEL_ASSIGN(
      const TensorView accumulators,
      builder_.AddTemporary(accumulator_type,
                            TensorDesc::Dense(accumulator_type, call.outputs[0].desc.shape)));

  Op bare_op = *call.op;
  *EpilogueOf(bare_op) = {};
  Call bare = call;
  bare.op = &bare_op;
  bare.inputs = call.inputs.first(kFirstEpilogueOperand);
  bare.outputs = {&accumulators, 1};
  bare.auxiliary = true;
  const char* reason = nullptr;
  TIERCEL_ASSIGN(const bool emitted, TryBackend(bare, Backend::kDevice, reason));
  if (!emitted) return false;

  const Op map_op = MapOp{*epilogue};
  StackList<TensorView, kMaxCallInputs> operands;
  operands.push_back(accumulators);
  for (const TensorView& input : call.inputs.subspan(kFirstEpilogueOperand))
    operands.push_back(input);
  Call map = call;
  map.op = &map_op;
  map.inputs = operands.items();
  TIERCEL_TRY(Emit(map));
  return true;
}

Status KernelSelector::EmitWidened(const Call& call) {
  static constexpr Instruction kWiden[] = {{.type = DType::kFloat8E4M3Fn},
                                           {.opcode = Opcode::kCast, .type = DType::kFloat32}};
  Call wide = call;
  // A library would store a convolution's accumulators in 16 bits before they are scaled.
  if (IdOf(*call.op) != MatMulOp::kId && call.precision != Precision::kFp32) {
    wide.precision =
        model_.device().Supports(Precision::kTf32) ? Precision::kTf32 : Precision::kFp32;
  }
  StackList<TensorView, kMaxCallInputs> inputs;
  for (const TensorView& input : call.inputs) inputs.push_back(input);
  for (TensorView& operand : inputs.items().first(kFirstEpilogueOperand)) {
    const TensorView narrow = operand;
    operand.declared_type = operand.desc.type = DType::kFloat32;
    if (builder_.Describe(narrow, narrow.desc.type).constant) continue;  // Converted once.
    const DType type = StorageType(DType::kFloat32, wide.precision);
    TIERCEL_ASSIGN(operand, builder_.AddTemporary(DType::kFloat32,
                                                  TensorDesc::Dense(type, narrow.desc.shape)));
    const Op widen = MapOp{kWiden};
    TIERCEL_TRY(Emit({.op = &widen,
                      .step = call.step,
                      .precision = wide.precision,
                      .inputs = {&narrow, 1},
                      .shapes = {},
                      .outputs = {&operand, 1},
                      .auxiliary = true}));
  }
  wide.inputs = inputs.items();
  return Emit(wide);
}

Result<bool> KernelSelector::EmitGroup(GroupKind kind, std::span<const Call> members) {
  const PrepareContext context = {&model_.device(), &model_.device_weights(), &builder_.pool()};
  Offer offers[kMaxGroupSize];
  Problem problems[kMaxGroupSize];
  for (size_t i = 0; i < members.size(); ++i) {
    problems[i] = offers[i].Make(members[i], builder_, context);
  }
  Choice choice = Dispatch(model_.algorithms().groups, kind, {problems, members.size()});
  if (choice.prepared.declined != nullptr) return false;
  TIERCEL_TRY(std::move(choice.prepared.failure));
  for (size_t i = 1; i < members.size(); ++i) offers[i].inputs()[0].unused = true;
  TIERCEL_TRY(Commit({offers, members.size()}, choice, false, IsOpen(kind)));
  return true;
}

Status KernelSelector::Commit(std::span<Offer> offers, const Choice& choice, bool on_host,
                              bool open) {
  StackList<TensorView, kMaxGroupSize * kMaxCallInputs> inputs;
  for (Offer& offer : offers) {
    const Call& call = offer.call();
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Operand& operand = offer.inputs()[i];
      TensorView& input = inputs.push_back(call.inputs[i]);
      input.desc.type = builder_.InputType(input, call.precision);
      if (operand.unused) {
        input.storage = -1;
      } else if (operand.constant) {
        input.desc = operand.desc;
      } else if (operand.needs_copy) {
        TIERCEL_ASSIGN(input, EmitDenseCopy(call, input, operand.desc.type));
      }
    }
  }

  const Call& last = offers.back().call();
  StackList<TensorView, kMaxCallOutputs> outputs;
  for (size_t i = 0; i < last.outputs.size(); ++i) {
    const Operand& operand = offers.back().outputs()[i];
    TensorView& output = outputs.push_back(last.outputs[i]);
    if (operand.needs_copy) {
      if (OperandsOf(*last.op).in_place) {
        return Error(StatusCode::kInternal, "%s asked for a copy of what it changes in place",
                     choice.algorithm);
      }
      TIERCEL_ASSIGN(output, AddScratch(last, output.declared_type, operand.desc));
    }
  }

  const Call& first = offers[0].call();
  LaunchLabel label = {first.step,
                       NameOf(*first.op),
                       choice.algorithm,
                       on_host,
                       static_cast<uint32_t>(offers.size()),
                       last.auxiliary};
  for (Offer& offer : offers) {
    label.cost.Add(*offer.call().op, offer.inputs(), offer.outputs(), &offer != &offers.front(),
                   &offer != &offers.back() && !open);
  }
  if (open) outputs.push_back(first.outputs[0]);
  TIERCEL_TRY(first.now
                  ? RunNow(choice.prepared, inputs.items(), outputs.items())
                  : builder_.AddLaunch(choice.prepared, label, inputs.items(), outputs.items()));
  for (size_t i = 0; i < last.outputs.size(); ++i) {
    if (offers.back().outputs()[i].needs_copy) {
      TIERCEL_TRY(EmitCopy(last, outputs.items()[i], last.outputs[i]));
    }
  }
  return {};
}

Status KernelSelector::RunNow(const Prepared& prepared, std::span<const TensorView> inputs,
                              std::span<const TensorView> outputs) {
  StackList<void*, kMaxCallInputs + kMaxCallOutputs> pointers;
  for (const std::span<const TensorView> tensors : {inputs, outputs}) {
    for (const TensorView& tensor : tensors) {
      void* pointer = nullptr;
      if (tensor.storage >= 0) {
        TIERCEL_ASSIGN(pointer, builder_.HostAddress(tensor));
      }
      pointers.push_back(pointer);
    }
  }
  Buffer workspace;
  if (prepared.workspace_bytes != 0) {
    TIERCEL_TRY(workspace.Reserve(model_.host(), prepared.workspace_bytes));
  }
  TIERCEL_TRY(prepared.kernel->Run({.inputs = {pointers.items().data(), inputs.size()},
                                    .outputs = pointers.items().subspan(inputs.size()),
                                    .workspace = workspace.data()}));
  return CheckInterrupt();
}

}  // namespace tiercel::lite
