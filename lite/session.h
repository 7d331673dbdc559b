#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/vector.h"
#include "lite/executor.h"
#include "lite/model.h"
#include "lite/tensor.h"

namespace tiercel::lite {

struct SessionOptions {
  size_t plans_per_segment = 64;
  void* borrowed_stream = nullptr;
};

// The arguments of tiercel_session_run, whose contract is this class's too.
struct RunRequest {
  const char* const* input_names = nullptr;
  std::span<const Tensor* const> inputs;
  const char* const* output_names = nullptr;
  std::span<Tensor*> outputs;
};

// Connects a caller's tensors to an Executor, moving them to and from the device where needed.
class Session : public Counted {
 public:
  static Result<Shared<Session>> Create(Shared<Model> model, const SessionOptions& options);

  explicit Session(Shared<Model> model);
  ~Session();

  Status Run(const RunRequest& request, bool wait);
  Status Wait();

  Executor& executor() const { return *executor_; }

 private:
  // `staging` is in the device's memory, for a tensor that is not, or that is misaligned.
  struct Input {
    const Tensor* tensor = nullptr;
    Buffer staging;
  };
  struct Output {
    Tensor** entry = nullptr;  // In the request; null if the output was not asked for.
    Shared<Tensor> created;    // For a null entry, which gets it only on success.
    Tensor* target = nullptr;
    bool staged = false;
    Buffer staging;
  };

  Status RunEntered(bool wait);
  Status MatchInputs(const RunRequest& request);
  Status MatchOutputs(const RunRequest& request);
  Status CheckDevice(const Tensor& tensor) const;
  Status SendInputs();
  Result<void*> PlaceOutput(size_t index, const TensorDesc& desc);
  Status DeliverOutputs();
  Status WithInputShapes(Status status) const;

  Shared<Model> model_;
  Owned<Stream> stream_;
  Owned<Executor> executor_;
  Vector<Input> inputs_;  // Both in the model's order.
  Vector<Output> outputs_;
};

}  // namespace tiercel::lite
