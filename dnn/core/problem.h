#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "dnn/core/backend.h"
#include "dnn/core/bump_allocator.h"
#include "dnn/core/groups.h"
#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"
#include "dnn/core/weight_cache.h"

// How an algorithm is asked for a kernel:
//
//   Prepared PrepareSoftmax(Problem& problem) {
//     if (problem.op<SoftmaxOp>().log) return Decline("the logarithmic form");
//     const TensorDesc& x = problem.RequireInput(0, DType::kFloat32);
//     problem.RequireOutput(0, DType::kFloat32);
//     return problem.NewKernel<SoftmaxKernel>(x.shape);
//   }

namespace tiercel {

// An input or output of a step.
//
// Inputs may be views with any strides. Outputs are dense, except that a Map's may have gaps, as
// may the first of an algorithm that takes kOutputGaps. An output shares no element with an input,
// but see Operands::in_place. Under a lowered precision the float operands of one step can differ
// in type: the model's own inputs and outputs stay float32.
struct Operand {
  TensorDesc desc;
  // A power of two that divides the address on every run, at most kAlignment. It is at least 16
  // except in a view that starts inside another tensor.
  size_t alignment = kAlignment;
  // Set if the operand is a whole constant; `desc` is then dense.
  Constant constant;
  // A host operand's values.
  std::span<const int64_t> host_values;

  // What the algorithm asked for; the caller of Prepare carries it out.
  bool needs_copy = false;  // `desc` now describes a dense copy, to or from the real tensor.
  bool unused = false;      // The kernel will not read this input's address.
};

// A kernel; or the reason that the algorithm declines; or a failure, which ends the search.
struct [[nodiscard]] Prepared {
  Prepared() = default;
  Prepared(Status status) : failure(std::move(status)) {}

  Kernel* kernel = nullptr;
  size_t workspace_bytes = 0;
  // The algorithm read no constant's elements, so the kernel serves other constants as well.
  bool suits_any_constants = false;
  const char* declined = nullptr;
  Status failure;
};

// `reason` is a literal that names what the algorithm cannot do: "dilation".
inline Prepared Decline(const char* reason) {
  Prepared prepared;
  prepared.declined = reason;
  return prepared;
}

// What the steps of one plan share.
struct PrepareContext {
  Device* device;  // Null on the reference backend.
  WeightCache* weights;
  BumpAllocator* pool;  // Lives as long as the kernels.
};

// One step to prepare. It has passed its shape rule, and some output has elements, though an input
// may have none. The Problem is gone when the kernel runs; the spans inside its Op are not.
class Problem {
 public:
  Problem() = default;
  Problem(const PrepareContext& context, const Op& op, Precision precision,
          std::span<Operand> inputs, std::span<Operand> outputs)
      : context_(context), op_(&op), precision_(precision), inputs_(inputs), outputs_(outputs) {}

  const Op& op() const { return *op_; }
  template <class Parameters>
  const Parameters& op() const {
    if (op_->index() != Op(Parameters()).index()) __builtin_trap();
    return *std::get_if<Parameters>(op_);
  }

  // The precision of this step: kFp32 if it is marked to stay so, whatever the model's is.
  Precision precision() const { return precision_; }
  // The type that this step should multiply input `index` in: under kFp16, float16 even if the
  // tensor is one of the model's float32 inputs.
  DType ComputeType(int index) const { return StorageType(input(index).type, precision_); }

  std::span<Operand> inputs() const { return inputs_; }
  std::span<Operand> outputs() const { return outputs_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  const TensorDesc& input(int index) const { return inputs_[index].desc; }
  const TensorDesc& output(int index = 0) const { return outputs_[index].desc; }
  bool IsConstant(int index) const { return static_cast<bool>(inputs_[index].constant); }

  // These make an operand dense, 16-byte aligned and of the given type, at the cost of a copy on
  // each run where it is not so already. (A constant is converted once.) Declining undoes them. Use
  // the type only to move between float16, bfloat16 and float32 as the precision allows: a float64
  // operand must be declined, not narrowed. An algorithm for Map may use neither, since the copies
  // are Maps.
  const TensorDesc& RequireInput(int index, DType type);
  const TensorDesc& RequireInput(int index) { return RequireInput(index, input(index).type); }
  const TensorDesc& RequireOutput(int index, DType type);

  // A constant input in a form of the algorithm's own, made once per Model, in the device's memory.
  // Marks the input unused. Call it only once nothing can decline any more.
  Result<const void*> Pack(int index, const Packing& packing, size_t bytes, PackFunction pack);
  // A constant input with its `data` set. The Model then keeps those elements on the host.
  Result<Constant> Elements(int index) const;

  const PrepareContext& context() const { return context_; }
  // The device of the algorithm's own backend.
  template <class BackendDevice>
  BackendDevice& device() const {
    return static_cast<BackendDevice&>(*context_.device);
  }
  BumpAllocator& pool() const { return *context_.pool; }

  template <class K, class... Args>
  Prepared NewKernel(Args&&... args) const {
    Prepared prepared;
    TIERCEL_ASSIGN(prepared.kernel, pool().New<K>(std::forward<Args>(args)...));
    return prepared;
  }

 private:
  PrepareContext context_ = {};
  const Op* op_ = nullptr;
  Precision precision_ = Precision::kFp32;
  std::span<Operand> inputs_;
  std::span<Operand> outputs_;
};

// What an algorithm is spared unless it says that it takes it.
enum Extras : uint8_t {
  // Narrow types, strings and handles. Dispatch passes over a device's other algorithms.
  kNarrowTypes = 1,
  // An output that is part of a Concat's result. The others write a dense copy.
  kOutputGaps = 2,
};

struct Algorithm {
  const char* name;  // Unique in its backend: "conv.winograd".
  uint16_t op_id;
  Prepared (*prepare)(Problem& problem);
  uint8_t takes = 0;  // Of Extras.
};

// Claims a whole group. The kernel receives the members' inputs one after another, with null for
// each tensor that passes between members, and the last member's outputs. A file may mark any chain
// as any kind, so the algorithm checks the members itself.
struct GroupAlgorithm {
  const char* name;
  GroupKind kind;
  Prepared (*prepare)(std::span<Problem> members);
};

}  // namespace tiercel
