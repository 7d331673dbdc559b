#include "dnn/cuda/kernels/block.h"

#include <algorithm>

#include "dnn/cuda/kernels/program.h"

namespace tiercel::cuda::kernels {
namespace {

// These keep the layout's byte counts within an int, and the filter's taps within the registers.
constexpr int64_t kMaxChannels = 1 << 13;
constexpr int kMaxTaps = 49;
constexpr int kMaxReach = 32;

struct Member {
  int64_t inputs() const { return problem->input(0).shape.back(); }
  int64_t outputs() const { return problem->output().shape.back(); }

  Problem* problem = nullptr;
  PlaneWindow window = {};
  StandardEpilogue epilogue;
  int first_input = 0;  // Among the group's.
};

// This and the next give the reason to decline, or null.
const char* ReadMember(Problem& problem, bool depthwise, Member& member) {
  const auto* op = std::get_if<ConvOp>(&problem.op());
  if (op == nullptr) return "a member that is no convolution";
  member.problem = &problem;
  if (!AreServed(problem) || !IsHalfWidth(problem.ComputeType(0))) return "this type";
  if (!problem.IsConstant(1)) return "weights that are not constant";
  const std::optional<StandardEpilogue> epilogue = MatchStandardEpilogue(problem);
  if (!epilogue || epilogue->scale != 1) return "an epilogue of another form";
  if (epilogue->bias >= 0) {
    if (!problem.IsConstant(epilogue->bias)) return "a bias that is not constant";
    problem.RequireInput(epilogue->bias, DType::kFloat32);
  }
  const std::optional<PlaneWindow> window = AsPlane(
      ResolveWindow(*op, problem.input(0).shape, problem.input(1).shape, problem.output().shape));
  if (!window) return "more than two dimensions, or an enormous window";
  member.window = *window;
  member.epilogue = *epilogue;
  for (const int64_t channels : {member.inputs(), member.outputs()}) {
    if (channels == 0 || channels % 8 != 0 || channels > kMaxChannels) return "this many channels";
  }
  if (depthwise) {
    if (op->groups != member.inputs() || op->groups != member.outputs()) return "other groups";
    const bool small = window->taps_y.count * window->taps_x.count <= kMaxTaps &&
                       std::max(window->taps_y.Reach(2), window->taps_x.Reach(2)) <= kMaxReach;
    return small ? nullptr : "a large filter";
  }
  const auto keeps = [](const Taps& taps, const Extent& extent) {
    return taps.count == 1 && taps.stride == 1 && extent.pad_begin == 0 && extent.pad_end == 0;
  };
  const bool pointwise =
      op->groups == 1 && keeps(window->taps_y, window->y) && keeps(window->taps_x, window->x);
  return pointwise ? nullptr : "a member that is not pointwise";
}

struct Block {
  const char* Read(std::span<Problem> members) {
    if (members.size() != 2 && members.size() != 3) return "this many members";
    Member* const roles[] = {&expand, &filter, &project};
    int first_input = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      Member& member = *roles[3 - members.size() + i];
      if (const char* reason = ReadMember(members[i], &member == &filter, member)) return reason;
      member.first_input = std::exchange(first_input, first_input + members[i].input_count());
      if (members[i].ComputeType(0) != members[0].ComputeType(0)) return "mixed precisions";
    }
    if (expand.epilogue.residual >= 0 || filter.epilogue.residual >= 0) return "an inner residual";
    type = members[0].ComputeType(0);
    const TensorDesc& x = members[0].RequireInput(0, type);
    const TensorDesc& y = project.problem->RequireOutput(0, project.problem->output().type);
    if (std::max(x.elements(), y.elements()) / y.shape[0] > kMaxSize) return "an enormous image";
    if (const int residual = project.epilogue.residual; residual >= 0) {
      if (project.problem->input(residual).elements() != y.elements() ||
          residual == project.epilogue.bias) {
        return "a broadcast residual";
      }
      project.problem->RequireInput(residual, type);
    }
    const PlaneWindow& window = filter.window;
    work = {.layout = {expand.problem != nullptr ? static_cast<int>(expand.inputs()) : 0,
                       static_cast<int>(filter.inputs()),
                       static_cast<int>(project.outputs()),
                       window.taps_y,
                       window.taps_x,
                       {}},
            .images = y.shape[0],
            .y = window.y,
            .x = window.x,
            .limits = members[0].device<CudaDevice>().limits()};
    if (members[0].device<CudaDevice>().capability() < 90) work.limits.max_cluster_blocks = 1;
    return nullptr;
  }

  Member expand;
  Member filter;
  Member project;
  DType type = DType::kUndefined;
  BlockWork work;
};

// Where element i of a packed 16 x 16 matrix lies in it. Each lane finds its share in 16 bytes.
struct MatrixElement {
  explicit MatrixElement(int64_t i)
      : reduced(i % 4 / 2 * 8 + i / 8 % 4 * 2 + i % 2), column(i % 8 / 4 * 8 + i / 32 % 8) {}

  static constexpr int64_t kCount = 256;
  int64_t reduced;
  int64_t column;
};

// The packed forms do not depend on the tiling, so all batch sizes share them.
Status PackWeights(const Block& block, Bindings& bindings) {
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
  return pack(block.project, kProjectWeights, "projection", layout.project_bytes(), [&](int64_t i) {
    const MatrixElement element(i);
    const int64_t matrix = i / MatrixElement::kCount;
    const int64_t tiles = Tiles(layout.outputs, 16);
    return std::pair(matrix % tiles * 16 + element.column, matrix / tiles * 16 + element.reduced);
  });
}

Result<const Function*> Compile(const Block& block, const BlockLayout& l) {
  Program program("block_params.h");
  program.Type("Element", block.type);
  program.Type("Output", block.project.problem->output().type);
  program.Type("ExpandActivation", ActivationName(block.expand.epilogue));
  program.Type("FilterActivation", ActivationName(block.filter.epilogue));
  program.Type("ProjectActivation", ActivationName(block.project.epilogue));
  program.Constant("kResidualPlace", ResidualPlace(block.project.epilogue));
  const BlockTiling& t = l.tiling;
  program.Constant("BlockLayout", "kLayout",
                   {l.inputs, l.wide, l.outputs, l.y.count, l.y.stride, l.y.dilation, l.x.count,
                    l.x.stride, l.x.dilation, t.row_pairs, t.warps_x, t.warps_y, t.channel_warps,
                    t.chunk_groups, t.cluster});
  return program.Compile(block.filter.problem->device<CudaDevice>(), "block.cuh", "mobile_block");
}

}  // namespace

Prepared PrepareBlockWith(std::span<Problem> members,
                          FunctionRef<std::optional<BlockTiling>(const BlockWork&)> choose) {
  Block block;
  if (const char* reason = block.Read(members)) return Decline(reason);
  const std::optional<BlockTiling> tiling = choose(block.work);
  if (!tiling) return Decline("more channels than a block can hold");
  BlockWork& work = block.work;
  work.layout.tiling = *tiling;
  const LaunchConfig config = work.Launch();
  if (const char* obstacle = LaunchObstacle(config, work.limits)) return Decline(obstacle);

  Bindings bindings(kMaxOperands, Binding());
  const auto bind = [&](BlockInput input, const Member& member, int index) {
    if (index >= 0) bindings[input].index = member.first_input + index;
  };
  bindings[kImage].index = 0;
  bind(kExpandBias, block.expand, block.expand.epilogue.bias);
  bind(kFilterBias, block.filter, block.filter.epilogue.bias);
  bind(kProjectBias, block.project, block.project.epilogue.bias);
  bind(kResidual, block.project, block.project.epilogue.residual);
  TIERCEL_ASSIGN(const Function* function, Compile(block, work.layout));
  TIERCEL_TRY(PackWeights(block, bindings));
  const auto bounds = [](const Member& m) { return Bounds{m.epilogue.low, m.epilogue.high}; };
  const BlockParams params = {work.y,
                              work.x,
                              Tiles(work.x.output, tiling->width()),
                              bounds(block.expand),
                              bounds(block.filter),
                              bounds(block.project)};
  return members.back().NewKernel<BoundKernel<BlockParams>>(function, config, bindings, params);
}

Prepared PrepareBlock(std::span<Problem> members) {
  return PrepareBlockWith(members, [](const BlockWork& work) { return ChooseBlockTiling(work); });
}

}  // namespace tiercel::cuda::kernels
