#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "dnn/core/vector.h"
#include "lite/exec/executor.h"
#include "lite/model/tensor.h"
#include "lite/state/state.h"

namespace tiercel::lite {

// The arguments of tiercel_session_run.
struct RunRequest {
  const char* const* input_names = nullptr;
  std::span<const Tensor* const> inputs;
  const char* const* output_names = nullptr;
  std::span<Tensor*> outputs;
};

// The arguments of tiercel_session_prepare.
struct ShapeRequest {
  const char* const* input_names;
  size_t input_count;
  FunctionRef<Result<Dims>(size_t position)> shape;
};

// Connects a caller's tensors to an Executor, moving them to and from the device where needed. Used
// inside Stream::Enter and an InterruptScope.
class Bindings {
 public:
  Bindings(const Transfers& transfers, Executor& executor)
      : transfers_(transfers),
        model_(transfers.model()),
        main_(model_.program().main()),
        executor_(executor),
        inputs_(model_.host()),
        outputs_(model_.host()) {}
  Status Initialize(std::span<State> states);

  Status Run(const RunRequest& request, bool wait);
  // Plans a run on dense host tensors that makes all its outputs, and gives the bytes of the
  // device's memory that it would add.
  Result<size_t> Prepare(const ShapeRequest& request, size_t arena_bytes);

 private:
  // `staging` is in the device's memory, for a tensor that is not, or that is misaligned.
  struct Input {
    bool given = false;
    bool is_updated = false;  // In place, by one of the steps.
    State* state = nullptr;
    const Tensor* tensor = nullptr;
    TensorDesc desc;
    Buffer staging;
  };
  struct Output {
    Tensor** entry = nullptr;  // In the request; null if the output was not asked for.
    Shared<Tensor> created;    // For a null entry, which gets it only on success.
    TensorRef result;
    State* state = nullptr;
    std::optional<TensorDesc> in_state;  // Set if the result lies in that State already.
    Tensor* target = nullptr;  // Null if the output's type is opaque, or it was not asked for.
    Buffer staging;
  };

  Result<size_t> MatchInput(const char* const* names, size_t position);
  Status MatchInputs(const RunRequest& request);
  Status CheckUpdatable(size_t index) const;
  Status CheckInputs();
  Status MatchOutputs(const RunRequest& request);
  Status Execute(bool wait);
  Result<TensorRef> SendInput(size_t index);
  Result<void*> PlaceOutput(size_t index, const TensorDesc& desc);
  Status ChooseTarget(size_t index, const TensorDesc& desc);
  Status DeliverOutput(size_t index);
  Status TakeAlias(size_t index, const TensorRef& result);
  Status KeepStates();
  Status WithInputShapes(Status status) const;

  const Transfers& transfers_;
  const Model& model_;
  const format::Region& main_;
  Executor& executor_;
  std::span<State> states_;
  Vector<Input> inputs_;  // Both in the model's order.
  Vector<Output> outputs_;
};

}  // namespace tiercel::lite
