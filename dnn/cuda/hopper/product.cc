#include "dnn/cuda/hopper/product.h"

namespace tiercel::cuda::hopper {

const char* PlanProduct(const Problem& problem, const Step& step, Planner planner,
                        int64_t row_stride, std::optional<GemmLaunch>& gemm) {
  if (const char* obstacle = GemmObstacle(step.shape)) return obstacle;
  auto& device = problem.device<CudaDevice>();
  const std::optional<Plan> plan = planner(device, step.shape);
  if (!plan) return "a shape that no schedule suits";
  gemm.emplace(step.shape, *plan, row_stride, step.epilogue);
  return LaunchObstacle(gemm->config(), device.limits());
}

Result<ByteRange> PackWeights(Problem& problem, const PackedWeights& layout,
                              const WeightForm& form) {
  const Constant constant = problem.inputs()[1].constant;
  const Packing packing = {form.name,
                           {static_cast<int64_t>(layout.type), layout.columns,
                            problem.input(0).shape.back(), form.variant}};
  const auto fill = [&](void* packed) {
    form.pack(constant, layout, packed);
    return Status();
  };
  TIERCEL_ASSIGN(const void* packed, problem.Pack(1, packing, layout.bytes(), fill));
  return ByteRange{packed, layout.bytes()};
}

Result<Product*> Product::Create(Problem& problem, GemmLaunch& gemm, const Bindings& bindings,
                                 ByteRange weights) {
  auto& device = problem.device<CudaDevice>();
  TIERCEL_TRY(gemm.Load(device));
  TIERCEL_ASSIGN(WeightChains * chains, device.Get<WeightChains>());
  return problem.pool().New<Product>(gemm, bindings, weights, *chains, problem.pool());
}

Product::Product(const GemmLaunch& gemm, const Bindings& bindings, ByteRange weights,
                 WeightChains& chains, const Pool& pool)
    : gemm_(gemm), bindings_(bindings), weights_(weights.data), link_(chains, pool, weights) {}

Addresses Product::Resolve(const RunArgs& args) const {
  Addresses addresses = bindings_.Resolve(args, weights_);
  addresses.next_weights = link_.next_weights();
  addresses.backward = link_.is_odd();
  return addresses;
}

}  // namespace tiercel::cuda::hopper
