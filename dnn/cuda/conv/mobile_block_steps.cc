#include "dnn/cuda/conv/mobile_block_steps.h"

#include <algorithm>
#include <utility>

namespace tiercel::cuda::conv {
namespace {

using Member = BlockSteps::Member;

// These keep the layout's byte counts within an int, and the filter's taps within the registers.
constexpr int64_t kMaxChannels = 1 << 13;
constexpr int kMaxTaps = 49;
constexpr int kMaxReach = 32;

// Gives the reason to decline, or null.
const char* ReadMember(Problem& problem, bool depthwise, Member& member) {
  const auto* op = std::get_if<ConvOp>(&problem.op());
  if (op == nullptr) return "a group with a step that is not a convolution";
  member.problem = &problem;
  if (!AreServed(problem) || !IsHalfWidth(problem.ComputeType(0))) return "an unsupported type";
  if (!problem.IsConstant(1)) return "weights that are not constant";
  const std::optional<StandardEpilogue> epilogue = MatchStandardEpilogue(problem);
  if (!epilogue || epilogue->scale != 1) return "an unsupported epilogue";
  if (epilogue->bias >= 0) {
    if (!problem.IsConstant(epilogue->bias)) return "a bias that is not constant";
    problem.RequireInput(epilogue->bias, DType::kFloat32);
  }
  const std::optional<PlaneWindow> window = AsPlane(
      ResolveWindow(*op, problem.input(0).shape, problem.input(1).shape, problem.output().shape));
  if (!window) return "more than two spatial dimensions, or a window too large to index";
  member.window = *window;
  member.epilogue = *epilogue;
  for (const int64_t channels : {member.inputs(), member.outputs()}) {
    if (channels == 0 || channels % 8 != 0 || channels > kMaxChannels)
      return "an unsupported number of channels";
  }
  if (depthwise) {
    if (op->groups != member.inputs() || op->groups != member.outputs())
      return "a convolution that is not depthwise";
    const bool small = window->taps_y.count * window->taps_x.count <= kMaxTaps &&
                       std::max(window->taps_y.Reach(2), window->taps_x.Reach(2)) <= kMaxReach;
    return small ? nullptr
                 : "a filter of more than 49 taps, or whose extent plus stride is above 32";
  }
  const auto keeps = [](const Taps& taps, const PlaneAxis& extent) {
    return taps.count == 1 && taps.stride == 1 && extent.pad_begin == 0 && extent.pad_end == 0;
  };
  const bool pointwise =
      op->groups == 1 && keeps(window->taps_y, window->y) && keeps(window->taps_x, window->x);
  return pointwise ? nullptr : "a group with a convolution that is not pointwise";
}

// Where element i of a packed 16 x 16 matrix lies in it. Each lane finds its share in 16 bytes.
struct MatrixElement {
  explicit MatrixElement(int64_t i)
      : reduced(i % 4 / 2 * 8 + i / 8 % 4 * 2 + i % 2), column(i % 8 / 4 * 8 + i / 32 % 8) {}

  static constexpr int64_t kCount = 256;
  int64_t reduced;
  int64_t column;
};

// The packed forms do not depend on the tiling, so all batch sizes share them.
Status PackWeights(const BlockSteps& block, InputBindings& bindings) {
  const BlockLayout& layout = block.work.layout;
  // `source` gives the row and the column in the member's [outputs, ...] weights.
  const auto pack = [&](const Member& member, BlockInput input, const char* name, int group_bytes,
                        auto source) -> Status {
    const int64_t columns = member.problem->input(1).elements() / member.outputs();
    TIERCEL_ASSIGN(
        bindings[input].address,
        PackElements(*member.problem, 1, {name, {static_cast<int64_t>(block.type), columns}},
                     block.type, int64_t{layout.groups()} * group_bytes / 2, [&](int64_t i) {
                       const auto [row, column] = source(i);
                       return row < member.outputs() && column < columns ? row * columns + column
                                                                         : -1;
                     }));
    return {};
  };
  if (layout.expands()) {
    TIERCEL_TRY(
        pack(block.expand, kExpandWeights, "expansion", layout.expand_bytes(), [&](int64_t i) {
          const MatrixElement element(i);
          const int64_t matrix = i / MatrixElement::kCount;
          const int64_t tiles = Tiles(layout.inputs, 16);
          const int64_t column = matrix % 2 * 16 + element.column;
          const int64_t channel = column % 8 / 2 * 8 + column / 8 * 2 + column % 2;
          return std::pair(matrix / 2 / tiles * kGroupChannels + channel,
                           matrix / 2 % tiles * 16 + element.reduced);
        }));
  }
  // For 16 channels: [tap / 4][channel % 8][tap % 4][channel / 8].
  TIERCEL_TRY(pack(block.filter, kFilterWeights, "filter", layout.filter_bytes(), [&](int64_t i) {
    const int64_t quads = Tiles(layout.y.count * layout.x.count, 4);
    return std::pair(i / 64 / quads * 16 + i % 2 * 8 + i / 8 % 8, i / 64 % quads * 4 + i / 2 % 4);
  }));
  if (layout.outputs == 0) return {};
  return pack(block.project, kProjectWeights, "projection", layout.project_bytes(), [&](int64_t i) {
    const MatrixElement element(i);
    const int64_t matrix = i / MatrixElement::kCount;
    const int64_t tiles = Tiles(layout.outputs, 16);
    return std::pair(matrix % tiles * 16 + element.column, matrix / tiles * 16 + element.reduced);
  });
}

}  // namespace

const char* BlockSteps::Read(std::span<Problem> members) {
  Member* const roles[] = {&expand, &filter, &project};
  int first_input = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    Member& member = *roles[members.size() == 3 ? i : i + 1];
    if (const char* reason = ReadMember(members[i], &member == &filter, member)) return reason;
    member.first_input = std::exchange(first_input, first_input + members[i].input_count());
    if (members[i].ComputeType(0) != members[0].ComputeType(0)) return "mixed precisions";
    if (member.epilogue.residual >= 0 && i + 1 < members.size())
      return "a residual before the last step of the group";
  }
  type = members[0].ComputeType(0);
  Problem& last_step = members.back();
  const TensorDesc& x = members[0].RequireInput(0, type);
  const TensorDesc& y = last_step.RequireOutput(0, last_step.output().type);
  if (std::max(x.elements(), y.elements()) / y.shape[0] > kMaxSize)
    return "an image size above 2^28";
  if (const int residual = last().epilogue.residual; residual >= 0) {
    if (last_step.input(residual).elements() != y.elements() || residual == last().epilogue.bias) {
      return "a broadcast residual";
    }
    last_step.RequireInput(residual, type);
  }
  const auto& device = last_step.device<CudaDevice>();
  work = {.layout = {expand.problem != nullptr ? static_cast<int>(expand.inputs()) : 0,
                     static_cast<int>(filter.inputs()),
                     project.problem != nullptr ? static_cast<int>(project.outputs()) : 0,
                     filter.window.taps_y,
                     filter.window.taps_x,
                     {}},
          .images = y.shape[0],
          .y = filter.window.y,
          .x = filter.window.x,
          .limits = device.limits()};
  if (device.capability() < 90) work.limits.max_cluster_blocks = 1;
  return nullptr;
}

Prepared BlockSteps::NewKernel(const LaunchConfig& config, const char* file,
                               const char* kernel) const {
  if (const char* reason = WhyLaunchUnsupported(config, work.limits)) return Decline(reason);
  Problem& last_step = *last().problem;
  const BlockLayout& l = work.layout;
  const BlockTiling& t = l.tiling;
  KernelBuilder builder;
  builder.Include("conv/mobile_block_params.h");
  builder.Type("Element", type);
  builder.Type("Output", last_step.output().type);
  builder.Type("ExpandActivation", ActivationName(expand.epilogue));
  builder.Type("FilterActivation", ActivationName(filter.epilogue));
  builder.Type("ProjectActivation", ActivationName(project.epilogue));
  builder.Constant("kResidualPlace", ResidualPlace(last().epilogue));
  builder.Constant("conv::BlockLayout", "kLayout",
                   {l.inputs, l.wide, l.outputs, l.y.count, l.y.stride, l.y.dilation, l.x.count,
                    l.x.stride, l.x.dilation, t.row_pairs, t.warps_x, t.warps_y, t.channel_warps,
                    t.chunk_groups, t.cluster});
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(last_step.device<CudaDevice>(), file, kernel));

  InputBindings bindings(kMaxInputs, InputBinding());
  const auto bind = [&](BlockInput input, const Member& member, int index) {
    if (index >= 0) bindings[input].index = member.first_input + index;
  };
  bindings[kImage].index = 0;
  bind(kExpandBias, expand, expand.epilogue.bias);
  bind(kFilterBias, filter, filter.epilogue.bias);
  bind(kProjectBias, project, project.epilogue.bias);
  bind(kResidual, last(), last().epilogue.residual);
  TIERCEL_TRY(PackWeights(*this, bindings));
  const auto bounds = [](const Member& m) { return Bounds{m.epilogue.low, m.epilogue.high}; };
  const BlockParams params = {
      work.y,         work.x,         Divisor(Tiles(work.x.output, t.width())),
      bounds(expand), bounds(filter), bounds(project)};
  return last_step.NewKernel<BoundKernel<BlockParams>>(function, config, bindings, params);
}

}  // namespace tiercel::cuda::conv
