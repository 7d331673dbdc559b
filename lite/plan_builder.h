#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/problem.h"
#include "dnn/core/vector.h"
#include "lite/arena_layout.h"
#include "lite/model.h"
#include "lite/plan.h"
#include "lite/step_cost.h"

namespace tiercel::lite {

// A tensor while a plan is being made: a view of one of the builder's storages.
struct Placed {
  TensorDesc desc;  // Its type is the storage's.
  DType stated = DType::kUndefined;
  int32_t storage = -1;
  int64_t offset = 0;  // In elements.
};

// What a launch is shown as, and blamed as.
struct LaunchLabel {
  const format::Step* step;  // Null for the copy of an input or a constant to an output.
  const char* op;
  const char* algorithm;
  bool on_host;
  uint32_t node_count = 1;
  bool auxiliary = false;
  StepCost cost = {};
};

// The memory side of planning: keeps track of where tensors live and which launches touch them,
// and in the end turns that into addresses.
class PlanBuilder {
 public:
  PlanBuilder(const Model& model, Plan& plan);

  Pool& pool() const { return plan_.pool_; }

  // The plan's inputs, in order. `host_data`, if not null, has the elements as `desc` lays them
  // out.
  Result<Placed> AddInput(const TensorDesc& desc, size_t alignment, const void* host_data);
  Result<Placed> AddConstant(const format::ConstantInfo& constant);
  // In the arena, unless AddOutput adopts it, which it may if `exportable`.
  Result<Placed> AddTemporary(DType stated, const TensorDesc& desc, bool exportable = false);
  // Host memory for a tensor that the planner itself computes.
  Result<Placed> AddLiteral(const TensorDesc& desc);

  // Makes `tensor` the plan's next output, if it can be written there directly.
  Result<bool> AdoptAsOutput(const Placed& tensor);
  // The plan's next output, to copy into.
  Result<Placed> AddOutput(const TensorDesc& desc);
  // The plan's next output, which begins where that input does.
  Status AddAlias(size_t input, const TensorDesc& desc);

  // Whether the elements can be read while planning.
  bool IsKnown(const Placed& tensor) const;
  // Of a known tensor, whose type may be changed first if it is a constant.
  Result<void*> HostAddress(const Placed& tensor) const;

  // How a step of that precision sees the tensor: constants come in the type that it computes in.
  Placed AsInput(const Placed& tensor, Precision precision) const;
  Operand Describe(const Placed& tensor) const;

  // An input with no storage is passed as null.
  Status AddLaunch(const Prepared& prepared, const LaunchLabel& label,
                   std::span<const Placed> inputs, std::span<const Placed> outputs);

  Status Finish(Stream& stream);

 private:
  enum class Kind : uint8_t { kTemporary, kInput, kOutput, kConstant, kLiteral };

  struct Storage {
    Kind kind = Kind::kTemporary;
    size_t bytes = 0;
    size_t alignment = kAlignment;
    // Of the input or output; of the arena block or the upload, once a launch has used it.
    int32_t index = -1;
    const void* host_data = nullptr;
    const Constant* constant = nullptr;
  };

  // An address whose base is not settled yet.
  struct Reference {
    uint32_t address;
    int32_t storage;
  };

  Result<Placed> Place(const Storage& storage, DType stated, const TensorDesc& desc);
  Status AddAddress(const Placed& tensor);
  Status AddObserver(Launch& launch, std::span<const Placed> inputs,
                     std::span<const Placed> outputs);
  Address Settle(const Storage& storage, std::span<const size_t> literal_offsets) const;
  Status UploadLiterals(Vector<size_t>& offsets);

  const Model& model_;
  Plan& plan_;
  Vector<Storage> storages_;
  Vector<Reference> references_;
  Vector<ArenaBlock> blocks_;
  Vector<int32_t> uploads_;
  uint32_t input_count_ = 0;
  bool replayable_ = true;
};

}  // namespace tiercel::lite
