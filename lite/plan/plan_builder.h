#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/problem.h"
#include "dnn/core/vector.h"
#include "lite/model/model.h"
#include "lite/model/transfers.h"
#include "lite/plan/arena_layout.h"
#include "lite/plan/plan.h"
#include "lite/plan/step_cost.h"

namespace tiercel::lite {

// A tensor while a plan is being made: a view of one of the builder's storages.
struct TensorView {
  bool operator==(const TensorView&) const = default;

  TensorDesc desc;  // Its type is the storage's.
  DType declared_type = DType::kUndefined;
  int32_t storage = -1;
  int64_t offset = 0;  // In elements.
};

// How a launch is named in profiles and in error messages.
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

  // For kernels and literals.
  BumpAllocator& pool() const { return *pool_; }

  // The plan's inputs, in order. `host_data`, if not null, has the elements as `desc` lays them
  // out.
  Result<TensorView> AddInput(const TensorDesc& desc, size_t alignment, const void* host_data);
  Result<TensorView> AddConstant(const format::ConstantInfo& constant);
  // A tensor in the arena. If it is `exportable`, AdoptAsOutput may move it to an output.
  Result<TensorView> AddTemporary(DType declared_type, const TensorDesc& desc,
                                  bool exportable = false);
  // Host memory for a tensor that the planner itself computes.
  Result<TensorView> AddLiteral(const TensorDesc& desc);

  // Makes `tensor` the plan's next output, if it can be written there directly.
  Result<bool> AdoptAsOutput(const TensorView& tensor);
  // The plan's next output, to copy into.
  Result<TensorView> AddOutput(const TensorDesc& desc);
  // The plan's next output, which begins where that input does.
  Status AddAlias(size_t input, const TensorDesc& desc);

  // Whether the elements can be read while planning.
  bool IsKnown(const TensorView& tensor) const;
  // The address of a known tensor's elements. For a constant, the view may ask for another type.
  Result<void*> HostAddress(const TensorView& tensor) const;

  // The type in which a step of that precision gets the tensor. Constants are converted to suit it.
  DType InputType(const TensorView& tensor, Precision precision) const;
  // `type` is the tensor's own, or its InputType.
  Operand Describe(const TensorView& tensor, DType type) const;

  // An input with no storage is passed as null.
  Status AddLaunch(const Prepared& prepared, const LaunchLabel& label,
                   std::span<const TensorView> inputs, std::span<const TensorView> outputs);

  Status Finish(Stream& stream);

  // ---- Revising a finished plan: StartRevision, Redo for the parts that change, Finish. ----

  // A position in the builder's lists, which marks where a step's part of the plan begins or ends.
  struct Mark {
    bool operator==(const Mark&) const = default;

    uint32_t storages = 0;
    uint32_t launches = 0;
  };
  const Mark& mark() const { return at_; }

  // The pool of each part that is replaced must last until Finish.
  void StartRevision(BumpAllocator& pool);
  // What `plan` adds replaces all that lies between the marks. Fails, and spoils the plan, unless
  // it adds as many tensors and launches, connected in the same way.
  Status Redo(const Mark& begin, const Mark& end, FunctionRef<Status()> plan);
  // Whether this revision changed the alignment, or the known elements, of the tensor's storage.
  bool HasChanged(const TensorView& tensor) const { return HasChanged(tensor.storage); }

 private:
  enum class Kind : uint8_t { kTemporary, kInput, kOutput, kConstant, kLiteral };

  struct Storage {
    Kind kind = Kind::kTemporary;
    size_t bytes = 0;
    size_t alignment = kAlignment;
    // Of the input; of the arena block or the upload, once a launch has used it.
    int32_t index = -1;
    int32_t output = -1;  // Set for a temporary too, once it is adopted.
    const void* host_data = nullptr;
    const Constant* constant = nullptr;

    // The last revision that placed it, and what that found.
    uint64_t revision = 0;
    bool changed = false;
    const void* earlier_data = nullptr;
  };

  // An operand's address, which is absolute if there is no storage.
  struct Reference {
    int32_t storage = -1;
    intptr_t offset = 0;
  };

  // A literal's place on the device.
  struct Upload {
    int32_t storage;
    size_t capacity;
    size_t offset = 0;
  };

  bool is_revising() const { return revision_ != 0; }
  Result<int32_t> AddStorage(const Storage& storage);
  Result<TensorView> Place(const Storage& storage, DType declared_type, const TensorDesc& desc);
  Status SetNextOutput(const TensorDesc& desc, int32_t alias = -1);
  Result<Reference> ReferenceTo(const TensorView& tensor) const;
  Status AddReference(const TensorView& tensor);
  Status AddObserver(Launch& launch, std::span<const TensorView> inputs,
                     std::span<const TensorView> outputs);

  Status LayOutTemporaries();
  Status UploadLiterals(Stream& stream);
  Address Settle(const Storage& storage) const;

  static Status Diverged();
  Status ReviseStorage(const Storage& fresh);
  Status ReviseLaunch(Launch launch, std::span<const TensorView> inputs,
                      std::span<const TensorView> outputs, const TensorView& workspace);
  bool HasChanged(int32_t index) const;

  const Model& model_;
  Plan& plan_;
  BumpAllocator* pool_;
  Vector<Storage> storages_;
  Vector<Reference> references_;  // One for each of the plan's addresses.
  Vector<Upload> uploads_;
  uint32_t input_count_ = 0;
  int32_t output_count_ = 0;
  Mark at_;
  Mark end_;
  uint64_t revision_ = 0;
  bool replayable_ = true;
  bool arena_is_stale_ = true;
};

}  // namespace tiercel::lite
