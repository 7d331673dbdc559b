// Map as an interpreter whose registers are tiles that together fit the first-level cache, and
// whose instructions are precompiled loops.

#include <algorithm>

#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/cpu_device.h"
#include "dnn/cpu/map_loops.h"
#include "dnn/cpu/tile_grid.h"
#include "dnn/cpu/workspace.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kRegisterBytes = 24 << 10;
// Tiles are multiples of this, which keeps registers on cache lines.
constexpr int64_t kTileUnit = 16;
static_assert(kRegisterBytes >= kMaxProgramLength * kTileUnit * sizeof(int64_t));
constexpr int64_t kCopyTileBytes = 16 << 10;

class CopyKernel final : public CpuKernel {
 public:
  CopyKernel(const TileGrid& grid, int64_t input, int threads)
      : grid_(grid), input_(input), threads_(threads) {}

  Status Run(const RunArgs& args) override {
    grid_.ForEach(threads_, [&](const TileGrid::Tile& tile, int /*slot*/) {
      CopyBlock(tile.Input(args, input_), tile.Output(args), tile.rows, tile.columns);
    });
    return {};
  }

 private:
  TileGrid grid_;
  int64_t input_;
  int threads_;
};

struct Step {
  Instruction instruction;
  InstructionLoops loops;
  DType type;      // Of its register.
  int64_t offset;  // Of its register, in bytes for each element of a tile.
};

// Whether a tile of an operand can serve as a register where it lies.
template <class Block>
bool IsRegister(const Block& block, DType type, const TileGrid::Tile& tile) {
  return block.type == type && (block.column_stride == 1 || tile.columns == 1) &&
         (block.row_stride == tile.columns || tile.rows == 1);
}

void FillRegister(const Step& step, void* place, int64_t count) {
  int64_t value = 0;
  const Instruction& constant = step.instruction;
  StoreScalar(&value, step.type, 0, CastScalar(constant.constant(), constant.type, step.type));
  CopyBlock({&value, step.type, 0, 0}, {place, step.type, 0}, 1, count);
}

class MapKernel final : public CpuKernel {
 public:
  MapKernel(const TileGrid& grid, std::span<const Step> steps, int64_t capacity, int threads)
      : grid_(grid),
        steps_(steps),
        capacity_(capacity),
        threads_(threads),
        registers_(Reserve<std::byte>(
            capacity * (steps.back().offset + static_cast<int64_t>(SizeOf(steps.back().type))),
            threads)) {}

  Status Run(const RunArgs& args) override {
    ScratchContents has_constants(threads_);
    grid_.ForEach(threads_, [&](const TileGrid::Tile& tile, int slot) {
      std::byte* registers = registers_.In(args, slot);
      if (has_constants.Replace(slot, 1) != 1) {
        for (const Step& step : steps_) {
          if (step.instruction.opcode != Opcode::kConstant) continue;
          FillRegister(step, registers + step.offset * capacity_, capacity_);
        }
      }
      RunTile(args, tile, registers);
    });
    return {};
  }

 private:
  void RunTile(const RunArgs& args, const TileGrid::Tile& tile, std::byte* registers) const {
    const int64_t count = tile.rows * tile.columns;
    const Target output = tile.Output(args);
    const void* values[kMaxProgramLength];
    values[0] = nullptr;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      void* place = registers + step.offset * capacity_;
      const uint8_t* operands = step.instruction.operands;
      if (step.instruction.opcode == Opcode::kConstant) {
        values[i] = place;
        continue;
      }
      if (i == steps_.size() - 1 && IsRegister(output, step.type, tile)) place = output.data;
      if (step.instruction.opcode == Opcode::kInput) {
        const Source input = tile.Input(args, step.instruction.immediate);
        values[i] = IsRegister(input, step.type, tile) ? input.data : place;
        if (values[i] != place) continue;
        CopyBlock(input, {place, step.type, tile.columns}, tile.rows, tile.columns);
      } else if (step.loops.compute == nullptr) {
        values[i] = values[operands[0]];
      } else {
        step.loops.compute(values[operands[0]], values[operands[1]], values[operands[2]], place,
                           count);
        if (step.loops.narrow != nullptr) step.loops.narrow(place, nullptr, nullptr, place, count);
        values[i] = place;
      }
    }
    const void* result = values[steps_.size() - 1];
    if (result == output.data) return;
    CopyBlock({result, steps_.back().type, tile.columns}, output, tile.rows, tile.columns);
  }

  TileGrid grid_;
  std::span<const Step> steps_;
  int64_t capacity_;  // Of a register, in elements.
  int threads_;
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
  const int threads = CpuDevice::Of(problem).ThreadsFor(static_cast<double>(y.elements()) / 2);
  return NewKernel<CopyKernel>(problem, grid, input, threads);
}

Prepared PrepareMap(Problem& problem) {
  const ScalarProgram program = problem.op<MapOp>().program;
  for (const Instruction& instruction : program) {
    if (RegisterType(instruction.type) == DType::kUndefined) return Decline("float64 and uint64");
    const bool shifts =
        instruction.opcode == Opcode::kShiftLeft || instruction.opcode == Opcode::kShiftRight;
    if (shifts && instruction.type == DType::kBool) return Decline("shifting a bool");
  }
  const CpuDevice& device = CpuDevice::Of(problem);
  TIERCEL_ASSIGN(const std::span<Step> steps, problem.pool().NewArray<Step>(program.size()));
  int64_t bytes = 0;
  for (size_t i = 0; i < program.size(); ++i) {
    const Instruction& instruction = program[i];
    steps[i] = {instruction, {}, RegisterType(instruction.type), bytes};
    if (OperandCount(instruction.opcode) > 0) {
      steps[i].loops = FindLoops(device.simd(), program, instruction);
    }
    bytes += static_cast<int64_t>(SizeOf(steps[i].type));
  }
  const int64_t elements = problem.output().elements();
  const int64_t capacity =
      std::min(kRegisterBytes / bytes / kTileUnit * kTileUnit, RoundUp(elements, kTileUnit));
  TIERCEL_ASSIGN(const TileGrid grid, TileGrid::Cover(problem, capacity));
  const int threads = device.ThreadsFor(static_cast<double>(elements * bytes) / 16);
  return NewKernel<MapKernel>(problem, grid, steps, capacity, threads);
}

}  // namespace tiercel::cpu
