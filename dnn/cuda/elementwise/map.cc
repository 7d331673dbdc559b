#include "dnn/cuda/elementwise/map.h"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::elementwise {
namespace {

using MapWalk = decltype(MapParams::walk);

// In a transposition, lets a warp's threads run along the input's own rows, in pairs whose two
// packs fill one 32-byte sector of the output.
void FollowTransposedInput(MapWalk& walk, int tensor) {
  MapWalk::Axis* const end = walk.axes + walk.rank;
  MapWalk::Axis* along = std::find_if(
      walk.axes + 1, end, [&](const MapWalk::Axis& axis) { return axis.strides[tensor] == 1; });
  if (along == end || along->extent.size < 16) return;
  std::rotate(walk.axes, along, along + 1);
  MapWalk::Axis& across = walk.axes[1];
  if (across.extent.size % 2 != 0) return;
  *end = across;
  end->extent = gpu::MakeExtent(2);
  across.extent = gpu::MakeExtent(across.extent.size / 2);
  for (int64_t& stride : across.strides) stride *= 2;
  std::rotate(walk.axes, end, end + 1);
  ++walk.rank;
}

// Whether the Map computes with other tensors than those of 16 bits, such as a GEMM's accumulators
// or a model's result. Where all are of 16 bits, a wider operand would halve the kernel's packs.
bool MixesWidths(const Problem& problem, ScalarProgram program) {
  const auto is_other = [](const Operand& operand) { return !IsHalfWidth(operand.desc.type); };
  return program.size() > 1 &&
         (is_other(problem.outputs()[0]) || std::ranges::any_of(problem.inputs(), is_other));
}

}  // namespace

Prepared PrepareMap(Problem& problem) {
  ScalarProgram program = problem.op<MapOp>().program;
  if (IsOpaque(problem.output().type)) return Decline("strings and handles");
  if (MixesWidths(problem, program)) WidenConstantVectors(problem, 0);
  const int inputs = problem.input_count();
  TensorDesc all[kMaxInputs + 1] = {problem.output()};
  for (int i = 0; i < inputs; ++i) all[i + 1] = Broadcasted(problem.input(i), all[0].shape);
  const std::span<TensorDesc> descs(all, inputs + 1);
  CoalesceDims(descs);

  // Copies of one size share a kernel.
  const Instruction copy = {.type = Bits(all[0].type)};
  if (inputs == 1 && program.size() == 1 && program[0].opcode == Opcode::kInput &&
      all[0].type == all[1].type) {
    all[0].type = all[1].type = copy.type;
    program = {&copy, 1};
  }

  size_t widest = 2;  // Sixteen bytes of single ones would unroll the program too far.
  int64_t reach = 0;
  for (const TensorDesc& desc : descs) {
    widest = std::max(widest, SizeOf(desc.type));
    reach = std::max(reach, gpu::Reach(desc));
  }
  const int width = static_cast<int>(gpu::kPackBytes / widest);

  KernelBuilder builder;
  builder.IndexType(reach);
  builder.Type("Y", all[0].type);
  builder.Constant("kWidth", width);
  builder.Program(program, inputs);
  builder.Inputs(descs.subspan(1), 0);
  MapParams params = {};
  params.length = all[0].shape.back();
  params.steps[0] = all[0].strides.back();
  params.packed = gpu::HasPacks(all[0], problem.outputs()[0].alignment, width);
  int strided = 0;
  for (int i = 0; i < inputs; ++i) {
    const TensorDesc& input = all[i + 1];
    const int64_t step = params.steps[i + 1] = input.strides.back();
    if (step == 1 && !gpu::HasPacks(input, problem.inputs()[i].alignment, width))
      params.packed = false;
    if (step != 0 && step != 1) strided = i + 1;
  }

  if (params.packed) {
    gpu::GroupIntoPacks(descs, width);
  } else {
    // Finding a position costs more than an element does, once there are enough to fill the GPU.
    const int share = all[0].elements() > ThreadsThatFill(problem) ? kLooseElements : 1;
    for (TensorDesc& desc : descs) desc.shape.back() = CeilDiv(params.length, share);
  }
  params.walk = gpu::MakeWalk<kMaxInputs + 1>(descs);
  if (params.packed && strided != 0) FollowTransposedInput(params.walk, strided);
  return Generate(problem, builder, "elementwise/map.cuh", "map", GridFor(params.walk.count),
                  params);
}

}  // namespace tiercel::cuda::elementwise
