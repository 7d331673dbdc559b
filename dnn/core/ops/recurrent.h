#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"

namespace tiercel {

// How the next state h follows from the gates' inputs x and their recurrent sums s.
enum class RecurrentCell : uint8_t {
  kTanh = 0,  // h = tanh(x + s)
  kRelu = 1,  // h = max(x + s, 0)
  // With z and r the sigmoids of the first two x + s: h = (1 - z) tanh(x + r s) + z h.
  kGru = 2,
  // With i, o and f the sigmoids of the first three x + s, and c a second state:
  // c = f c + i tanh(x + s), and h = o tanh(c).
  kLstm = 3,
};
inline bool IsValid(RecurrentCell cell) { return cell <= RecurrentCell::kLstm; }

// The sequential part of a recurrent layer of D directions, G gates, S states and H units.
// x [T, B, D, G * H], w [D, G * H, H], bias [D, G * H], initial [S, D, B, H], optional int32
//   lengths [B] -> h at each time [T, B, D, H], the last states [S, D, B, H].
// A step's recurrent sums are w h + bias. Odd directions run against the others. At a time that is
// not below its length, a row gives zeros and keeps its states.
struct RecurrentOp {
  static constexpr uint16_t kId = 40;
  static constexpr const char* kName = "Recurrent";
  static constexpr Operands kOperands = {4, 5};
  void Fields(auto& visit) {
    visit(1, "cell", cell);
    visit(2, "reverse", reverse);
  }

  enum Input : uint8_t { kX, kWeights, kBias, kInitial, kLengths };
  static constexpr int kMaxGates = 4;
  int gates() const {
    return cell == RecurrentCell::kLstm ? 4 : cell == RecurrentCell::kGru ? 3 : 1;
  }
  int states() const { return cell == RecurrentCell::kLstm ? 2 : 1; }
  int64_t TimeOf(int64_t step, int64_t steps, int64_t direction) const {
    return reverse != (direction % 2 == 1) ? steps - 1 - step : step;
  }

  RecurrentCell cell = RecurrentCell::kTanh;
  bool reverse = false;  // Whether direction 0 starts at the last time.
};

using RecurrentOps = OpList<RecurrentOp>;

}  // namespace tiercel
