#pragma once

#include "dnn/cuda/device/params.h"

namespace tiercel::cuda::recurrent {

inline constexpr int kWarps = kBlockThreads / kWarpSize;
// A block takes all the gates of this many units.
inline constexpr int kUnits = 8;

// The inputs are the operator's. The workspace holds the states in float32, and then two copies of
// h as a factor, which the steps read and write by turns.
struct RecurrentParams {
  int step;  // -1 only reads the initial states.
  int steps;
  int rows;
  int units;
  bool reverse;
};

}  // namespace tiercel::cuda::recurrent
