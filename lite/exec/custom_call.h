#pragma once

#include <span>

#include "dnn/core/vector.h"
#include "lite/model/tensor.h"
#include "lite/state/run_store.h"

namespace tiercel::lite {

// Gives the memory for a result, once its dense description is known. The memory is the device's,
// aligned to kBindingAlignment, and overlaps no input.
using ResultSink = FunctionRef<Result<void*>(size_t index, const TensorDesc& desc)>;

// Runs a caller's operator, and is the tiercel_call that it sees. It keeps its memory between runs.
class CustomCall {
 public:
  CustomCall(const Transfers& transfers, RunStore& store)
      : transfers_(transfers),
        model_(transfers.model()),
        store_(store),
        inputs_(model_.host()),
        outputs_(model_.host()) {}

  // `input(i)` gives the step's input i, attributes included.
  Status Run(const CustomOp& op, size_t input_count, FunctionRef<TensorRef(size_t)> input,
             ResultSink sink);

  // For the operator, while it runs. Null if there is no such thing.
  size_t input_count() const { return input_count_; }
  size_t output_count() const { return op_->output_types.size(); }
  const Tensor* input(size_t index) const {
    return index < input_count_ ? inputs_[index].tensor.get() : nullptr;
  }
  const Tensor* attribute(std::string_view name) const;
  const char* attribute_name(size_t index) const {
    return index < op_->attribute_names.size()
               ? model_.program().strings[op_->attribute_names[index]]
               : nullptr;
  }
  Result<const Tensor*> MakeOutput(size_t index, const Dims& shape);
  void* stream() const { return on_host_ ? nullptr : transfers_.stream().native_handle(); }

 private:
  struct Argument {
    Shared<Tensor> tensor;
    Buffer host_copy;
    Buffer device_copy;
    void* target = nullptr;  // An output's place on the device, once it is made.
  };

  Status Expose(const TensorRef& value, bool on_host, Argument& argument);
  Status Point(Argument& argument, const TensorRef& value, bool on_host) const;
  Status DeliverOutputs();

  const Transfers& transfers_;
  const Model& model_;
  RunStore& store_;
  const CustomOp* op_ = nullptr;
  const ResultSink* sink_ = nullptr;
  bool on_host_ = true;
  size_t input_count_ = 0;
  Vector<Argument> inputs_;  // Then the attributes.
  Vector<Argument> outputs_;
};

}  // namespace tiercel::lite
