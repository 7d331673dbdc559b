#pragma once

#include <span>

#include "dnn/core/dispatch.h"
#include "dnn/core/shape_inference.h"
#include "lite/plan/kernel_memo.h"
#include "lite/plan/plan_builder.h"

namespace tiercel::lite {

// No operator with a kernel has more inputs than this.
inline constexpr int kMaxCallInputs = kMaxProgramInputs + 2;

// One operator on tensor views.
struct Call {
  const Op* op = nullptr;
  const format::Step* step = nullptr;  // Named in errors; may be null.
  Precision precision = Precision::kFp32;
  // The inputs are known and the outputs are literals: compute them now rather than on each run.
  bool now = false;
  std::span<const TensorView> inputs;
  std::span<const ShapeInput> shapes;  // For host operands' values; empty if there are none.
  std::span<const TensorView> outputs;
  bool auxiliary = false;  // The outputs are not the step's own.
};

// The kernel side of planning. Asks the device's algorithms, then the same without the epilogue,
// then the reference; and adds the copies that the chosen one asks for.
class KernelSelector {
 public:
  KernelSelector(const Model& model, PlanBuilder& builder)
      : model_(model), builder_(builder), memo_(model.host()) {}

  // Until this is called, later steps may be given the kernels of earlier ones.
  void ForgetKernels() { memo_.Clear(); }

  Status Emit(const Call& call);
  // Copies between views of one shape and declared type. `context` gives the step and `now`.
  Status EmitCopy(const Call& context, const TensorView& source, const TensorView& target);
  // A dense copy of `source` in that storage type.
  Result<TensorView> EmitDenseCopy(const Call& context, const TensorView& source, DType type);
  // False, with nothing emitted, if no algorithm claims the group.
  Result<bool> EmitGroup(GroupKind kind, std::span<const Call> members);

 private:
  class Offer;
  enum class Backend : uint8_t { kDevice, kReference };

  // False if all declined, and then `reason` says why the last did.
  Result<bool> TryBackend(const Call& call, Backend backend, const char*& reason);
  Result<bool> TryWithoutEpilogue(const Call& call);
  // Runs a float8 GEMM on operands widened to a float type that holds them exactly.
  Status EmitWidened(const Call& call);
  Result<TensorView> AddScratch(const Call& call, DType declared_type, const TensorDesc& desc);
  Status Commit(std::span<Offer> offers, const Choice& choice, bool on_host, bool open = false);
  Status RunNow(const Prepared& prepared, std::span<const TensorView> inputs,
                std::span<const TensorView> outputs);

  const Model& model_;
  PlanBuilder& builder_;
  KernelMemo memo_;
};

}  // namespace tiercel::lite
