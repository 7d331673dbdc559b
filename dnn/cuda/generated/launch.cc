#include "dnn/cuda/generated/launch.h"

#include <algorithm>

namespace tiercel::cuda::generated {

static_assert(kMaxInputs == kMaxProgramInputs);

Result<Launch> Launch::Make(CudaDevice& device, Text& text, const char* name, const Dim3& grid) {
  Launch launch = {.config = {.grid = grid, .block = {kBlockThreads}}};
  launch.declined =
      text.has_all_types() ? LaunchObstacle(launch.config, device.limits()) : "this element type";
  if (launch.declined != nullptr) return launch;
  text.Include(name);
  TIERCEL_ASSIGN(launch.function, device.functions().Compile(text, name));
  return launch;
}

void WidenConstantVectors(Problem& problem, int first) {
  for (int i = first; i < problem.input_count(); ++i) {
    const TensorDesc& desc = problem.input(i);
    const bool vector = std::ranges::count(desc.shape, 1) + 1 >= desc.rank();
    // Converted once, so this takes no copy in a run.
    if (vector && problem.IsConstant(i) && IsHalfWidth(desc.type)) {
      problem.RequireInput(i, DType::kFloat32);
    }
  }
}

Addresses Launch::AddressesOf(const RunArgs& args) {
  Addresses addresses = {{}, {}, args.workspace, CudaStream::Of(args).fault_record(), args.step};
  std::ranges::copy(args.inputs, addresses.inputs);
  std::ranges::copy(args.outputs, addresses.outputs);
  return addresses;
}

}  // namespace tiercel::cuda::generated
