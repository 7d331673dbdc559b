#include "dnn/cpu/elementwise/tile_program.h"

#include <algorithm>

#include "dnn/cpu/elementwise/map_loops.h"
#include "dnn/cpu/runtime/cpu_device.h"

namespace tiercel::cpu {

struct TileProgram::Step {
  enum Kind : uint8_t { kInput, kConstant, kLoops, kQuantize, kDequantize };

  Kind kind;
  DType type;  // Of its register.
  int operand_count;
  Instruction instruction;  // Its operands number steps.
  InstructionLoops loops;
  ByteQuantization quantization;
  int64_t offset;  // Of its register, in bytes for each element of a tile.
};

namespace {

using Step = TileProgram::Step;

// How a register is made from bytes, if it is: by a Dequantize, or by a plain cast to float32.
std::optional<LinearQuantization> DequantizationAt(const StepProgram& program, int index) {
  const Instruction& instruction = program.code[index];
  const DType source = program.code[instruction.operands[0]].type;
  if (!IsByte(source) || instruction.type != DType::kFloat32) return std::nullopt;
  const LinearQuantization cast = {.source = instruction.operands[0], .type = source};
  return program.QuantizationAt(index).value_or(cast);
}

// Whether an 8-bit value can stay in bytes, since it is only ever dequantized or stored.
bool StaysInBytes(const StepProgram& program, int index) {
  if (!IsByte(program.code[index].type)) return false;
  for (int i = index + 1; i < std::ssize(program.code); ++i) {
    const Instruction& user = program.code[i];
    if (std::count(user.operands, user.operands + OperandCount(user.opcode), index) > 0 &&
        !DequantizationAt(program, i)) {
      return false;
    }
  }
  return program.code[index].opcode == Opcode::kInput || program.QuantizationAt(index);
}

// The step that computes a register. Its operands still number registers.
Step StepFor(const StepProgram& program, const Microkernels& simd, int index) {
  const Instruction& instruction = program.code[index];
  const bool in_bytes = StaysInBytes(program, index);
  Step step = {.kind = Step::kLoops,
               .type = in_bytes ? instruction.type : RegisterType(instruction.type),
               .operand_count = OperandCount(instruction.opcode),
               .instruction = instruction};
  if (step.operand_count == 0) {
    step.kind = instruction.opcode == Opcode::kInput ? Step::kInput : Step::kConstant;
    return step;
  }
  const std::optional<LinearQuantization> found =
      in_bytes ? program.QuantizationAt(index) : DequantizationAt(program, index);
  if (found && (in_bytes || StaysInBytes(program, found->source))) {
    step.kind = in_bytes ? Step::kQuantize : Step::kDequantize;
    step.quantization = {program.problem, *found};
    if (instruction.opcode == Opcode::kDequantize && !program.QuantizationAt(index)) {
      // The microkernel only casts, and a loop applies the parameters of each element.
      step.loops.compute = simd.float_loop(Opcode::kDequantize);
    } else {
      step.operand_count = 1;
      step.instruction = {.operands = {static_cast<uint8_t>(found->source)}};
    }
  } else {
    step.loops = FindLoops(simd, program.code, instruction);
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
    const bool changes_nothing = step.kind == Step::kLoops && step.loops.compute == nullptr;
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
    // A Dequantize may write its register before it reads its scale.
    for (int j = 0; j < step.operand_count && step.kind != Step::kDequantize; ++j) {
      const int index = step.instruction.operands[j];
      const Step& operand = steps[index];
      if (last_use[index] == i && operand.type == step.type && operand.kind != Step::kConstant) {
        step.offset = operand.offset;
      }
    }
    // Bytes get a float's size, which keeps the next register on a cache line.
    if (step.offset == bytes) bytes += step.type == DType::kInt64 ? 8 : 4;
  }
  return bytes;
}

// Whether a tile of an operand can serve as a register where it lies.
template <class Block>
bool IsRegister(const Block& block, DType type, int64_t rows, int64_t columns) {
  return block.type == type && (block.column_stride == 1 || columns == 1) &&
         (block.row_stride == columns || rows == 1);
}

}  // namespace

const char* TileProgram::WhyNot(ScalarProgram code) {
  for (const Instruction& instruction : code) {
    if (RegisterType(instruction.type) == DType::kUndefined) return "float64 and uint64";
    if (IsOpaque(instruction.type) ||
        (IsNarrow(instruction.type) && instruction.type != DType::kFloat8E4M3Fn)) {
      return "strings, handles and the narrow types but E4M3";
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
                      FunctionRef<Source(int64_t)> input, const Target& output) const {
  const int64_t count = rows * columns;
  const int last = step_count_ - 1;
  const void* values[kMaxProgramLength];
  values[0] = nullptr;
  for (int i = 0; i <= last; ++i) {
    const Step& step = steps_[i];
    const bool in_output =
        i == last && step.kind != Step::kConstant && IsRegister(output, step.type, rows, columns);
    void* place = in_output ? output.data : registers.memory + step.offset * registers.capacity;
    const uint8_t* operands = step.instruction.operands;
    const void* first = values[operands[0]];
    values[i] = place;
    if (step.kind == Step::kInput) {
      const Source tile = input(step.instruction.immediate);
      if (i == last && tile.type == output.type && tile.type != DType::kBool) {
        return CopyBlock(tile, output, rows, columns);
      }
      if (IsRegister(tile, step.type, rows, columns)) {
        values[i] = tile.data;
      } else {
        CopyBlock(tile, {place, step.type, columns}, rows, columns);
      }
    } else if (step.kind == Step::kLoops) {
      step.loops.compute(first, values[operands[1]], values[operands[2]], place, count);
      if (step.loops.narrow != nullptr) step.loops.narrow(place, nullptr, nullptr, place, count);
    } else if (step.kind == Step::kQuantize) {
      simd_->quantize(static_cast<const float*>(first), place, count,
                      step.quantization.Resolve(args));
    } else if (step.kind == Step::kDequantize) {
      simd_->dequantize(first, static_cast<float*>(place), count, step.quantization.Resolve(args));
      if (step.loops.compute != nullptr)
        step.loops.compute(place, values[operands[1]], values[operands[2]], place, count);
    }
  }
  if (values[last] == output.data) return;
  CopyBlock({values[last], steps_[last].type, columns}, output, rows, columns);
}

}  // namespace tiercel::cpu
