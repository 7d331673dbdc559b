#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/cpu/elementwise/quantization.h"
#include "dnn/cpu/runtime/strided_copy.h"

namespace tiercel::cpu {

// An interpreter of scalar programs whose registers are tiles, and whose instructions are
// precompiled loops.
class TileProgram {
 public:
  struct Step;

  // Memory for `capacity` elements in each register.
  struct Registers {
    std::byte* memory;
    int64_t capacity;
  };

  // Null, or the reason that a program cannot run.
  static const char* WhyNot(const Microkernels& simd, ScalarProgram code);
  static Result<TileProgram> Compile(const StepProgram& program);

  // Of all registers, for each element of a tile.
  int64_t bytes_per_element() const { return bytes_per_element_; }
  // Roughly, for each element.
  double cycles() const { return static_cast<double>(step_count_) / 4; }

  // Needed once before Run uses those registers.
  void FillConstants(Registers registers) const;
  // `input` gives the tile of the program's input with that number.
  void Run(const RunArgs& args, Registers registers, int64_t rows, int64_t columns,
           FunctionRef<Source(int64_t)> input, Target output) const;

 private:
  const Microkernels* simd_ = nullptr;
  const Step* steps_ = nullptr;
  int step_count_ = 0;
  int64_t bytes_per_element_ = 0;
};

}  // namespace tiercel::cpu
