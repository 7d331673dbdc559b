#include "lite/plan/observed_kernel.h"

#include "dnn/core/interrupt.h"
#include "dnn/core/vector.h"
#include "lite/model/tensor.h"
#include "lite/model/transfers.h"

namespace tiercel::lite {
namespace {

// Dense host copies of some of a step's operands.
class Snapshot {
 public:
  explicit Snapshot(const Transfers& transfers)
      : transfers_(transfers),
        tensors_(transfers.model().host()),
        handles_(transfers.model().host()) {}

  Status Add(const TensorDesc& desc, const void* data) {
    if (desc.type == DType::kUndefined) return handles_.Append(nullptr);
    Buffer scratch;
    TIERCEL_ASSIGN(const TensorRef dense,
                   transfers_.FetchDense({desc, const_cast<void*>(data)}, scratch));
    TIERCEL_ASSIGN(Shared<Tensor> copy,
                   Tensor::OnHost(transfers_.model().host_memory(), dense.desc));
    TIERCEL_TRY(copy->Write(dense.data, dense.desc.dense_bytes()));
    TIERCEL_TRY(handles_.Append(reinterpret_cast<const tiercel_tensor*>(&*copy)));
    return tensors_.Append(std::move(copy));
  }

  const tiercel_tensor* const* handles() const { return handles_.data(); }

 private:
  const Transfers& transfers_;
  Vector<Shared<Tensor>> tensors_;
  Vector<const tiercel_tensor*> handles_;
};

class ObservedKernel final : public Kernel {
 public:
  ObservedKernel(const Model& model, Kernel* kernel, const tiercel_step_info& info,
                 std::span<const TensorDesc> operands)
      : model_(model), kernel_(kernel), info_(info), operands_(operands) {}

  Status Run(const RunArgs& args) override {
    const Transfers transfers(model_, *args.stream);
    Snapshot snapshot(transfers);
    const size_t inputs = args.inputs.size();
    for (size_t i = 0; i < inputs; ++i) TIERCEL_TRY(snapshot.Add(operands_[i], args.inputs[i]));
    TIERCEL_TRY(kernel_->Run(args));
    TIERCEL_TRY(CheckInterrupt());
    for (size_t i = 0; i < args.outputs.size(); ++i)
      TIERCEL_TRY(snapshot.Add(operands_[inputs + i], args.outputs[i]));
    const Observer& observer = model_.observer();
    observer.observe(observer.context, &info_, snapshot.handles(), inputs,
                     snapshot.handles() + inputs, args.outputs.size());
    return {};
  }

 private:
  const Model& model_;
  Kernel* kernel_;
  tiercel_step_info info_;
  std::span<const TensorDesc> operands_;
};

}  // namespace

Result<Kernel*> Observe(const Model& model, Kernel* kernel, const tiercel_step_info& info,
                        std::span<const TensorDesc> operands, BumpAllocator& pool) {
  TIERCEL_ASSIGN(Kernel * observed, pool.New<ObservedKernel>(model, kernel, info, operands));
  return observed;
}

}  // namespace tiercel::lite
