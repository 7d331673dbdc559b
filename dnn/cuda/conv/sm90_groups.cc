#include <algorithm>
#include <bit>

#include "dnn/cuda/conv/sm90_conv.h"
#include "dnn/cuda/elementwise/map.h"
#include "dnn/cuda/gemm/sm90_plan_choice.h"
#include "dnn/cuda/jit/operands.h"

namespace tiercel::cuda::conv {
namespace {

// For shorter filters cuDNN takes all groups in one launch, if their width is a power of two.
constexpr int64_t kLeastTaps = 32;
// Narrower groups would leave most of each tile empty.
constexpr int64_t kLeastGroupChannels = 16;

// How far apart, in bytes, the groups lie.
struct GroupSteps {
  size_t input;
  size_t weights;
  size_t sums;
};

class GroupsKernel final : public Kernel {
 public:
  GroupsKernel(const gemm::GemmLaunch& gemm, const void* weights, int64_t groups,
               const GroupSteps& steps, Kernel* map)
      : gemm_(gemm), weights_(weights), groups_(groups), steps_(steps), map_(map) {}

  Status Run(const RunArgs& args) override {
    for (int64_t i = 0; i < groups_; ++i) {
      TIERCEL_TRY(gemm_.Run(CudaStream::Of(args),
                            {.input = static_cast<const char*>(args.inputs[0]) + i * steps_.input,
                             .weights = static_cast<const char*>(weights_) + i * steps_.weights,
                             .output = static_cast<char*>(args.workspace) + i * steps_.sums}));
    }
    const void* inputs[kMaxProgramInputs] = {args.workspace};
    std::ranges::copy(args.inputs.subspan(kFirstEpilogueOperand), inputs + 1);
    RunArgs following = args;
    following.inputs = {inputs, args.inputs.size() - 1};
    return map_->Run(following);
  }

 private:
  gemm::GemmLaunch gemm_;
  const void* weights_;
  int64_t groups_;
  GroupSteps steps_;
  Kernel* map_;
};

// `operand`, which broadcasts to `shape`, with its last dimension split into groups.
Operand InGroups(const Operand& operand, const Dims& shape, int64_t groups) {
  Operand split;
  split.alignment = operand.alignment;
  split.desc = Broadcasted(operand.desc, shape);
  const int64_t width = shape.back() / groups;
  const int64_t step = split.desc.strides.back();
  split.desc.shape.back() = groups;
  split.desc.strides.back() = width * step;
  split.desc.shape.push_back(width);
  split.desc.strides.push_back(step);
  return split;
}

// The Map that interleaves the groups' float32 sums, and applies the epilogue.
Prepared PrepareJoining(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  WidenConstantVectors(problem, kFirstEpilogueOperand);
  const Dims& shape = problem.output().shape;
  Operand output = InGroups(problem.outputs()[0], shape, op.groups);
  Operand inputs[kMaxProgramInputs];
  TensorDesc& sums = inputs[0].desc = TensorDesc::Dense(DType::kFloat32, output.desc.shape);
  for (int axis = 0; axis + 1 < shape.size(); ++axis) sums.strides[axis] /= op.groups;
  sums.strides[shape.size() - 1] = sums.elements() / op.groups;
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    inputs[i - 1] = InGroups(problem.inputs()[i], shape, op.groups);
  }
  const Instruction copy = {.type = DType::kFloat32};
  const Op map = MapOp{op.epilogue.empty() ? ScalarProgram(&copy, 1) : op.epilogue};
  Problem joining(problem.context(), map, problem.precision(),
                  {inputs, problem.inputs().size() - 1}, {&output, 1});
  return elementwise::PrepareMap(joining);
}

}  // namespace

Prepared PrepareSm90Groups(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const DType type = problem.ComputeType(0);
  if (!IsHalfWidth(type)) return Decline("a type other than 16-bit floats");
  const int64_t channels = problem.input(0).shape.back() / op.groups;
  const int64_t columns = problem.output().shape.back() / op.groups;
  if (op.groups == 1 || std::min(channels, columns) < kLeastGroupChannels || columns % 4 != 0) {
    return Decline("one group, or narrow ones");
  }

  if (problem.input(0).rank() > 4) return Decline("more than two spatial dimensions");

  Operand inputs[] = {problem.inputs()[0], problem.inputs()[1]};
  inputs[0].desc.shape.back() = channels;
  inputs[1].desc.shape[0] = columns;
  Operand sums = problem.outputs()[0];
  sums.desc.shape.back() = columns;
  sums.desc = TensorDesc::Dense(DType::kFloat32, sums.desc.shape);
  const Op bare = ConvOp{op.window, 1, {}};
  Problem group(problem.context(), bare, problem.precision(), inputs, {&sums, 1});
  gemm::GemmStep step;
  if (const char* reason = gemm::ReadConv(group, step)) return Decline(reason);
  if (const char* reason = gemm::WhyGemmUnsupported(step.shape)) return Decline(reason);
  if (step.shape.taps() < kLeastTaps && std::has_single_bit(static_cast<uint64_t>(channels))) {
    return Decline("short filters in groups whose width is a power of two");
  }
  auto& device = problem.device<CudaDevice>();
  const std::optional<gemm::GemmPlan> plan = gemm::ChoosePlan(device, step.shape);
  if (!plan) return Decline("a shape that no schedule suits");
  gemm::GemmLaunch launch(step.shape, *plan, problem.RequireInput(0, type).shape.back(),
                          step.epilogue);
  if (const char* reason = WhyLaunchUnsupported(launch.config(), device.limits())) {
    return Decline(reason);
  }
  Prepared map = PrepareJoining(problem);
  if (map.kernel == nullptr) return map;
  TIERCEL_TRY(launch.Load(device));

  const gemm::PackedWeights layout = gemm::GemmLaunch::WeightLayout(step.shape);
  const auto pack = [&](const Constant& filters, void* packed) {
    Constant part = {.type = filters.type, .elements = filters.elements / op.groups};
    for (int64_t i = 0; i < op.groups; ++i) {
      part.data = static_cast<const char*>(filters.data) + i * part.bytes();
      gemm::PackFilters(part, step.shape.taps(), layout,
                        static_cast<char*>(packed) + i * layout.bytes());
    }
    return Status();
  };
  const Packing packing = {"hopper groups",
                           {static_cast<int64_t>(type), columns, channels, op.groups}};
  TIERCEL_ASSIGN(const void* weights, problem.Pack(1, packing, op.groups * layout.bytes(), pack));
  const GroupSteps steps = {channels * SizeOf(type), layout.bytes(), sums.desc.dense_bytes()};
  Prepared prepared =
      problem.NewKernel<GroupsKernel>(launch, weights, op.groups, steps, map.kernel);
  prepared.workspace_bytes = op.groups * steps.sums;
  return prepared;
}

}  // namespace tiercel::cuda::conv
