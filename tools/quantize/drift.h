#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "tiercel/tiercel.h"

namespace tiercel::quantize {

// How far an output of the quantised model is from the source model's; see
// tiercel_quantized_output.
struct Drift {
  void Add(const tiercel_tensor* exact, const tiercel_tensor* found);
  // NaN before the first sample.
  double Relative() const;

  std::string name;
  bool is_float = true;
  size_t samples = 0;
  size_t alike_samples = 0;  // Those on which the two had one shape.
  double error = 0;          // Sums of squares, or for integers counts of elements.
  double size = 0;
};

// One for each float output or, if there is none, for each of integers or bools.
std::vector<Drift> DriftsOf(const graph::Graph& graph);

// The largest error, with NaN as infinity.
double WorstOf(const std::vector<Drift>& drifts);

}  // namespace tiercel::quantize
