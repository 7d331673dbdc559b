// Map, over tiles small enough that all of a program's registers fit the first-level cache.

#include <algorithm>

#include "dnn/cpu/elementwise/algorithms.h"
#include "dnn/cpu/elementwise/tile_grid.h"
#include "dnn/cpu/elementwise/tile_program.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kRegisterBytes = 24 << 10;
// Leaves room in the cache for the operands that need no register.
constexpr int64_t kLargestTile = 2048;
constexpr int64_t kCopyTileBytes = 16 << 10;

class CopyKernel final : public CpuKernel {
 public:
  CopyKernel(const Microkernels& simd, const TileGrid& grid, int64_t input, Parallelism threads)
      : simd_(simd), grid_(grid), input_(input), threads_(threads) {}

  Status Run(const RunArgs& args) override {
    grid_.ForEach(threads_, [&](const TileGrid::Tile& tile, int /*slot*/) {
      CopyBlock(simd_, tile.Input(args, input_), tile.Output(args), tile.rows, tile.columns);
    });
    return {};
  }

 private:
  const Microkernels& simd_;
  TileGrid grid_;
  int64_t input_;
  Parallelism threads_;
};

class MapKernel final : public CpuKernel {
 public:
  MapKernel(const TileGrid& grid, const TileProgram& program, int64_t capacity, Parallelism threads)
      : grid_(grid),
        program_(program),
        capacity_(capacity),
        threads_(threads),
        registers_(Reserve<std::byte>(capacity * program.bytes_per_element(), threads)) {}

  Status Run(const RunArgs& args) override {
    ScratchContents has_constants(threads_);
    grid_.ForEach(threads_, [&](const TileGrid::Tile& tile, int slot) {
      const TileProgram::Registers registers = {registers_.In(args, slot), capacity_};
      if (has_constants.Replace(slot, 1) != 1) program_.FillConstants(registers);
      program_.Run(
          args, registers, tile.rows, tile.columns,
          [&](int64_t input) { return tile.Input(args, input); }, tile.Output(args));
    });
    return {};
  }

 private:
  TileGrid grid_;
  TileProgram program_;
  int64_t capacity_;  // Of a register, in elements.
  Parallelism threads_;
  Scratch<std::byte> registers_;
};

}  // namespace

Prepared PrepareCopy(Problem& problem) {
  const ScalarProgram program = problem.op<MapOp>().program;
  const TensorDesc& y = problem.output();
  if (program.size() != 1 || program[0].opcode != Opcode::kInput) return Decline("arithmetic");
  const auto input = static_cast<int>(program[0].immediate);
  if (problem.input(input).type != y.type) return Decline("a change of type");
  TIERCEL_ASSIGN(const TileGrid grid, TileGrid::Cover(problem, kCopyTileBytes / SizeOf(y.type)));
  // A copy that fits one core's cache gains less from threads than moving its lines costs.
  const CpuDevice& device = CpuDevice::Of(problem);
  const bool fits = y.elements() < device.cache_floats();
  const Parallelism threads =
      fits ? Parallelism{1, 1} : device.ThreadsFor(static_cast<double>(y.elements()) / 2);
  return NewKernel<CopyKernel>(problem, device.simd(), grid, input, threads);
}

Prepared PrepareMap(Problem& problem) {
  const ScalarProgram code = problem.op<MapOp>().program;
  if (const char* reason = TileProgram::WhyNot(CpuDevice::Of(problem).simd(), code))
    return Decline(reason);
  // The copies of rare types state other ones.
  if (code.size() == 1 && (IsNarrow(problem.output().type) || IsOpaque(problem.output().type)))
    return Decline("a copy of this type");
  TIERCEL_ASSIGN(const TileProgram program, TileProgram::Compile({problem, code, false}));
  const int64_t elements = problem.output().elements();
  const int64_t fitting = std::min(kRegisterBytes / program.bytes_per_element(), kLargestTile);
  // Whole units also keep the registers on cache lines.
  const int64_t capacity = RoundUp<int64_t>(std::min(fitting, elements), kTypedLoopUnit);
  TIERCEL_ASSIGN(const TileGrid grid, TileGrid::Cover(problem, capacity));
  const Parallelism threads =
      CpuDevice::Of(problem).ThreadsFor(static_cast<double>(elements) * program.cycles());
  return NewKernel<MapKernel>(problem, grid, program, capacity, threads);
}

}  // namespace tiercel::cpu
