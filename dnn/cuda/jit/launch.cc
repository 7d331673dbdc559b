#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda {

static_assert(kMaxInputs == kMaxProgramInputs);

InputBindings FirstInputs(int count) {
  InputBindings bindings;
  for (int i = 0; i < count; ++i) bindings.push_back({i});
  return bindings;
}

Addresses Resolve(const InputBindings& bindings, const RunArgs& args) {
  Addresses addresses = {{},
                         {args.outputs[0], args.outputs.back()},
                         args.workspace,
                         CudaStream::Of(args).fault_record(),
                         args.step};
  for (int i = 0; i < bindings.size(); ++i) {
    const InputBinding& binding = bindings[i];
    addresses.inputs[i] = binding.index >= 0 ? args.inputs[binding.index] : binding.address;
  }
  return addresses;
}

}  // namespace tiercel::cuda
