#include "dnn/cpu/elementwise/tile_program.h"

#include <algorithm>
#include <utility>

#include "dnn/cpu/elementwise/map_loops.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {

struct TileProgram::Step {
  enum Kind : uint8_t { kInput, kConstant, kLoops, kQuantize, kDequantize };

  Kind kind;
  DType type;  // Of its register.
  int operand_count;
  Instruction instruction;  // Its operands number steps.
  InstructionLoops loops;
  ByteQuantization quantization;
  int64_t offset;        // Of its register, in bytes for each element of a tile.
  int64_t spare_offset;  // Of the floats that hold its rounded operand.
};

namespace {

using Step = TileProgram::Step;

// The quantization to or from bytes that makes a register, if all its elements share one.
std::optional<LinearQuantization> ByteQuantizationAt(const StepProgram& program, int index) {
  const Instruction& instruction = program.code[index];
  const bool from_bytes =
      IsByte(program.code[instruction.operands[0]].type) && instruction.type == DType::kFloat32;
  return from_bytes || IsByte(instruction.type) ? program.QuantizationAt(index) : std::nullopt;
}

// The step that computes a register. Its operands still number registers.
Step StepFor(const StepProgram& program, const Microkernels& simd, int index) {
  const Instruction& instruction = program.code[index];
  Step step = {.kind = Step::kLoops,
               .type = RegisterType(instruction.type),
               .operand_count = OperandCount(instruction.opcode),
               .instruction = instruction};
  if (step.operand_count == 0) {
    step.kind = instruction.opcode == Opcode::kInput ? Step::kInput : Step::kConstant;
    if (step.type == DType::kBool) step.loops.compute = simd.typed->cast(step.type, step.type);
  } else if (const std::optional<LinearQuantization> found = ByteQuantizationAt(program, index)) {
    step.kind = IsByte(step.type) ? Step::kQuantize : Step::kDequantize;
    step.quantization = {program.problem, *found};
    step.operand_count = 1;
    step.instruction = {.operands = {static_cast<uint8_t>(found->source)}};
  } else {
    step.loops = FindLoops(simd, program.code, step.instruction);
  }
  return step;
}

// Fills `steps` from its end with those that the result needs, and gives them in order.
std::span<Step> SelectSteps(const StepProgram& program, const Microkernels& simd,
                            std::span<Step> steps) {
  bool needed[kMaxProgramLength] = {};
  needed[steps.size() - 1] = true;
  uint8_t register_of[kMaxProgramLength];
  size_t first = steps.size();
  for (auto index = static_cast<int>(steps.size()); index-- > 0;) {
    if (!needed[index]) continue;
    const Step& step = steps[--first] = StepFor(program, simd, index);
    register_of[first] = index;
    for (int i = 0; i < step.operand_count; ++i) needed[step.instruction.operands[i]] = true;
  }

  uint8_t step_of[kMaxProgramLength];
  size_t count = 0;
  for (size_t i = first; i < steps.size(); ++i) {
    Step step = steps[i];
    uint8_t* operands = step.instruction.operands;
    for (int j = 0; j < step.operand_count; ++j) operands[j] = step_of[operands[j]];
    const bool changes_nothing = step.kind == Step::kLoops && step.loops.empty();
    step_of[register_of[i]] = changes_nothing ? operands[0] : count;
    if (!changes_nothing) steps[count++] = step;
  }
  return steps.first(count);
}

// A result takes the register of an operand that nothing reads later. Gives the total size.
int64_t PlaceRegisters(std::span<Step> steps) {
  size_t last_use[kMaxProgramLength] = {};
  for (size_t i = 0; i < steps.size(); ++i) {
    for (int j = 0; j < steps[i].operand_count; ++j) last_use[steps[i].instruction.operands[j]] = i;
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    step.offset = bytes;
    // A second loop reads the operands after the first has written the register.
    for (int j = 0; j < step.operand_count && step.loops.finish == nullptr; ++j) {
      const int index = step.instruction.operands[j];
      const Step& operand = steps[index];
      if (last_use[index] == i && operand.type == step.type && operand.kind != Step::kConstant) {
        step.offset = operand.offset;
      }
    }
    // Short types get a float's size, which keeps the next register on a cache line.
    if (step.offset == bytes) bytes += std::max<int64_t>(SizeOf(step.type), sizeof(float));
    step.spare_offset = bytes;
    if (step.loops.rounds_operand != DType::kUndefined) bytes += sizeof(float);
  }
  return bytes;
}

// Whether a tile of an operand can serve as a register where it lies.
template <class Block>
bool IsRegister(const Block& block, DType type, int64_t rows, int64_t columns) {
  return block.type == type && (block.column_stride == 1 || columns == 1) &&
         (block.row_stride == columns || rows == 1);
}

template <class Block>
bool RowsFollowEachOther(const Block& block, int64_t columns) {
  return block.row_stride == columns * block.column_stride;
}

// CopyBlock, but with the processor's widest vectors where a row repeats one value, and with its
// conversion of float16.
void Convert(const Microkernels& simd, const Source& from, const Target& to, int64_t rows,
             int64_t columns) {
  if (RowsFollowEachOther(from, columns) && RowsFollowEachOther(to, columns)) {
    columns *= std::exchange(rows, 1);
  }
  const auto width = static_cast<int64_t>(SizeOf(to.type));
  const bool fills = from.type == to.type && from.column_stride == 0;
  const ElementLoop loop = from.type != to.type && from.column_stride == 1
                               ? simd.typed->cast(from.type, to.type)
                               : nullptr;
  if ((!fills && loop == nullptr) || to.column_stride != 1 || columns < kTypedLoopUnit) {
    return CopyBlock(simd, from, to, rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const void* x = from.At(row, 0).data;
    void* y = to.At(row, 0).data;
    fills ? simd.typed->fill(x, width, y, columns) : loop(x, nullptr, nullptr, y, columns);
  }
}

// Rounds floats to the values of a shorter type, and gives `y`.
void* RoundTo(const Microkernels& simd, DType type, const void* x, void* y, int64_t count) {
  uint16_t codes[1024];
  for (int64_t i = 0; i < count; i += std::ssize(codes)) {
    const int64_t run = std::min<int64_t>(std::ssize(codes), count - i);
    Convert(simd, {static_cast<const float*>(x) + i, DType::kFloat32, 0}, {codes, type, 0}, 1, run);
    Convert(simd, {codes, type, 0}, {static_cast<float*>(y) + i, DType::kFloat32, 0}, 1, run);
  }
  return y;
}

}  // namespace

const char* TileProgram::WhyNot(const Microkernels& simd, ScalarProgram code) {
  for (const Instruction& instruction : code) {
    if (IsOpaque(instruction.type) ||
        (IsNarrow(instruction.type) && instruction.type != DType::kFloat8E4M3Fn)) {
      return "strings, handles and the narrow types but E4M3";
    }
    if (simd.typed->instruction(Opcode::kEqual, RegisterType(instruction.type)) == nullptr) {
      return "a type that this build has no loops for";
    }
    const bool shifts =
        instruction.opcode == Opcode::kShiftLeft || instruction.opcode == Opcode::kShiftRight;
    if (shifts && instruction.type == DType::kBool) return "shifting a bool";
  }
  return nullptr;
}

Result<TileProgram> TileProgram::Compile(const StepProgram& program) {
  TileProgram compiled;
  compiled.simd_ = &CpuDevice::Of(program.problem).simd();
  TIERCEL_ASSIGN(std::span<Step> steps, program.problem.pool().NewArray<Step>(program.code.size()));
  steps = SelectSteps(program, *compiled.simd_, steps);
  compiled.bytes_per_element_ = PlaceRegisters(steps);
  compiled.steps_ = steps.data();
  compiled.step_count_ = static_cast<int>(steps.size());
  return compiled;
}

void TileProgram::FillConstants(Registers registers) const {
  for (const Step& step : std::span(steps_, step_count_)) {
    if (step.kind != Step::kConstant) continue;
    int64_t value = 0;
    const Instruction& constant = step.instruction;
    StoreScalar(&value, step.type, 0, CastScalar(constant.constant(), constant.type, step.type));
    CopyBlock({&value, step.type, 0, 0},
              {registers.memory + step.offset * registers.capacity, step.type, 0}, 1,
              registers.capacity);
  }
}

void TileProgram::Run(const RunArgs& args, Registers registers, int64_t rows, int64_t columns,
                      FunctionRef<Source(int64_t)> input, Target output) const {
  const int64_t count = rows * columns;
  const int last = step_count_ - 1;
  // A cast that changes no bit has no step.
  if (!IsFloat(output.type)) output.type = steps_[last].type;
  const void* values[kMaxProgramLength];
  values[0] = nullptr;
  for (int i = 0; i <= last; ++i) {
    const Step& step = steps_[i];
    const bool in_output =
        i == last && step.kind != Step::kConstant && IsRegister(output, step.type, rows, columns);
    void* place = in_output ? output.data : registers.memory + step.offset * registers.capacity;
    const uint8_t* operands = step.instruction.operands;
    const InstructionLoops& loops = step.loops;
    const void* first = values[operands[0]];
    values[i] = place;
    if (step.kind == Step::kInput) {
      const Source tile = input(step.instruction.immediate);
      if (i == last && tile.type == output.type && tile.type != DType::kBool) {
        return CopyBlock(*simd_, tile, output, rows, columns);
      }
      if (IsRegister(tile, step.type, rows, columns)) {
        values[i] = tile.data;
      } else {
        Convert(*simd_, tile, {place, step.type, columns}, rows, columns);
      }
      if (loops.compute != nullptr) {
        loops.compute(std::exchange(values[i], place), nullptr, nullptr, place, count);
      }
    } else if (step.kind == Step::kLoops) {
      if (loops.rounds_operand != DType::kUndefined) {
        first = RoundTo(*simd_, loops.rounds_operand, first,
                        registers.memory + step.spare_offset * registers.capacity, count);
      }
      for (const ElementLoop loop : {loops.compute, loops.finish}) {
        if (loop == nullptr) break;
        loop(std::exchange(first, place), values[operands[1]], values[operands[2]], place, count);
      }
      // Storing the result in that type rounds it anyway.
      const bool rounds = loops.rounds_result != DType::kUndefined &&
                          (i != last || loops.rounds_result != output.type);
      values[i] = rounds ? RoundTo(*simd_, loops.rounds_result, first, place, count) : first;
    } else if (step.kind == Step::kQuantize) {
      simd_->quantize(static_cast<const float*>(first), place, count,
                      step.quantization.Resolve(args));
    } else if (step.kind == Step::kDequantize) {
      simd_->dequantize(first, static_cast<float*>(place), count, step.quantization.Resolve(args));
    }
  }
  if (values[last] == output.data) return;
  Convert(*simd_, {values[last], steps_[last].type, columns}, output, rows, columns);
}

}  // namespace tiercel::cpu
