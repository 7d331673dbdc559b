#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/ops/operands.h"
#include "dnn/core/scalar_program.h"

// Operators that compute each element on its own.

namespace tiercel {

// Runs `program` on every element of the inputs, which broadcast against each other as in NumPy.
struct MapOp {
  static constexpr uint16_t kId = 1;
  static constexpr const char* kName = "Map";
  static constexpr Operands kOperands = {1, kMaxProgramInputs};
  void Fields(auto& visit) { visit(1, "program", program); }

  ScalarProgram program;
};

// x, of type `from` -> the same bits as type `to`, which has that size.
struct BitCastOp {
  static constexpr uint16_t kId = 26;
  static constexpr const char* kName = "BitCast";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) {
    visit(1, "from", from);
    visit(2, "to", to);
  }

  DType from = DType::kUndefined;
  DType to = DType::kUndefined;
};

// count -> int64 [count]: 0, 1, 2 and so on. A negative count gives none.
struct IotaOp {
  static constexpr uint16_t kId = 16;
  static constexpr const char* kName = "Iota";
  static constexpr Operands kOperands = {1, 1, 0};
  void Fields(auto& /*visit*/) {}
};

// shape -> floats that are uniform in [0, 1), or standard normal, and new on each run.
struct RandomOp {
  static constexpr uint16_t kId = 31;
  static constexpr const char* kName = "Random";
  static constexpr Operands kOperands = {.min = 1, .max = 1, .first_host = 0, .varies = true};
  void Fields(auto& visit) {
    visit(1, "type", type);
    visit(2, "normal", normal);
    visit(3, "seed", seed);
  }

  DType type = DType::kFloat32;
  bool normal = false;
  // Unless 0, the results depend only on it and on RunArgs::serial.
  int64_t seed = 0;
};

using ElementwiseOps = OpList<MapOp, BitCastOp, IotaOp, RandomOp>;

}  // namespace tiercel
