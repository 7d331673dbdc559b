#include "dnn/cuda/norm/group_norm.cuh"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dnn/cuda/jit/launch.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::norm {
namespace {

// Narrower tiles would waste parts of the cache's lines.
constexpr int64_t kLeastTileBytes = 128;

class GroupNormKernel final : public BoundKernel<GroupNormParams> {
 public:
  using BoundKernel::BoundKernel;

  Status Run(const RunArgs& args) override {
    GroupNormParams& p = params();
    p.measures = true;
    p.applies = p.splits == 1 && p.cell == p.group;
    TIERCEL_TRY(BoundKernel::Run(args));
    if (p.applies) return {};
    p.measures = false;
    p.applies = true;
    return BoundKernel::Run(args);
  }
};

// Divides `shape`, which is [images, pixels, channels], among blocks.
GroupNormParams Tile(const GroupNormOp& op, const Dims& shape, int64_t pack, int64_t element_bytes,
                     int multiprocessors) {
  const int64_t group = shape[2] / op.groups;
  const int64_t whole_groups = std::lcm(group, pack);
  const int64_t unit = whole_groups <= kMaxTileChannels ? whole_groups : pack;
  const int64_t tile = std::min(shape[2], CeilDiv(kLeastTileBytes / element_bytes, unit) * unit);
  const int64_t tiles = CeilDiv(shape[2], tile);
  const int64_t cell = std::gcd(tile, group);

  // Every block reads the sums of all that share its groups: at most a quarter of its own bytes.
  const int64_t sum_bytes = std::max(tile, group) / cell * int64_t{sizeof(GroupSums)};
  const int64_t most_readings = shape[1] * tile * element_bytes / (4 * sum_bytes);
  const auto affordable = static_cast<int64_t>(std::sqrt(most_readings));
  const int64_t batches = CeilDiv(shape[1], kBlockThreads / (tile / pack) * kLoadsInFlight);
  const int64_t resident = int64_t{2} * multiprocessors / (shape[0] * tiles);
  const int64_t splits = std::max<int64_t>(1, std::min({affordable, batches, resident}));

  GroupNormParams params = {};
  params.pixels = shape[1];
  params.channels = static_cast<int>(shape[2]);
  params.tile = static_cast<int>(tile);
  params.tiles = static_cast<int>(tiles);
  params.splits = static_cast<int>(splits);
  params.group = static_cast<int>(group);
  params.cell = static_cast<int>(cell);
  params.epsilon = op.epsilon;
  return params;
}

}  // namespace

// A GroupNorm, alone or as GroupKind::kGroupNormMap. It takes two launches, or one where a block
// can have whole groups to itself.
Prepared PrepareGroupNorm(std::span<Problem> members) {
  Problem& norm = members[0];
  Problem& last = members.back();
  const bool mapped = members.size() > 1;
  if (members.size() > 2 || IdOf(norm.op()) != GroupNormOp::kId ||
      (mapped && (IdOf(last.op()) != MapOp::kId || last.output().shape != norm.output().shape))) {
    return Decline("a group of other operators");
  }
  const TensorDesc& x = norm.RequireInput(0);
  if (AccumulatorType(x.type) != DType::kFloat32) return Decline("an unsupported type");
  if (x.shape.back() > kMaxSize) return Decline("more than 2^28 channels");
  const Dims shape = {x.shape[0], x.elements() / x.shape[0] / x.shape.back(), x.shape.back()};
  if (!mapped) norm.RequireOutput(0, norm.output().type);
  if (!IsHalfWidth(last.output().type)) WidenConstantVectors(last, 1);

  // The output and then the inputs, in that shape.
  const int inputs = last.input_count();
  TensorDesc descs[kMaxInputs + 1];
  int64_t pack = std::gcd<int64_t>(shape[2], gpu::kPackBytes / 2);
  for (int i = 0; i <= inputs; ++i) {
    const Operand& operand = i == 0 ? last.outputs()[0] : (i == 1 ? norm : last).inputs()[i - 1];
    const std::optional<TensorDesc> desc = Reshaped(Broadcasted(operand.desc, x.shape), shape);
    if (!desc) return Decline("an operand whose pixels are not evenly spaced");
    descs[i] = *desc;
    int64_t& step = descs[i].strides.back();
    if (shape[2] == 1) step = 1;
    if (step != 0 && step != 1) return Decline("an operand with strided channels");
    while (pack > 1 &&
           (pack * SizeOf(desc->type) > gpu::kPackBytes ||
            (step == 1 && !gpu::HasPacks(descs[i], operand.alignment, static_cast<int>(pack))))) {
      pack /= 2;
    }
  }

  auto& device = norm.device<CudaDevice>();
  GroupNormParams params =
      Tile(norm.op<GroupNormOp>(), shape, pack, static_cast<int64_t>(SizeOf(x.type)),
           device.limits().multiprocessors);
  for (int i = 0; i <= inputs; ++i) {
    params.strides[i] = {descs[i].strides[0], descs[i].strides[1], descs[i].strides[2]};
  }
  const LaunchConfig config = {.grid = {shape[0] * params.tiles * params.splits},
                               .block = {kBlockThreads}};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);

  const Instruction identity = {.type = DType::kFloat32};
  KernelBuilder builder;
  builder.Type("X", x.type);
  builder.Type("Y", descs[0].type);
  builder.Constant("kPackSize", pack);
  builder.Program(mapped ? last.op<MapOp>().program : ScalarProgram(&identity, 1), inputs);
  builder.Inputs(std::span(descs).subspan(1, inputs), 1);
  if (!builder.has_all_types()) return Decline("an unsupported element type");
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "norm/group_norm.cuh", "group_norm"));
  InputBindings bindings = FirstInputs(inputs);
  for (int i = 1; i < inputs; ++i) ++bindings[i].index;
  Prepared prepared = norm.NewKernel<GroupNormKernel>(function, config, bindings, params);
  prepared.workspace_bytes =
      shape[0] * (shape[2] / params.cell) * params.splits * sizeof(GroupSums);
  return prepared;
}

}  // namespace tiercel::cuda::norm
