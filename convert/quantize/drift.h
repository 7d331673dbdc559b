#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "convert/quantize/difference.h"
#include "convert/quantize/layers.h"
#include "graph/ir/graph.h"
#include "tiercel/tiercel.h"

namespace tiercel::quantize {

// How far an output of the quantized model is from the source model's; see
// tiercel_quantized_output.
struct Drift {
  void Add(const tiercel_tensor* exact, const tiercel_tensor* found);
  // NaN until something has been compared.
  double Relative() const { return difference.Relative(); }

  std::string name;
  bool is_float = true;
  // The axes along which the values may decide which items the output has.
  std::vector<size_t> selected_axes = {};
  // The layers to quantize that it depends on, by index and in order.
  std::vector<size_t> layers = {};
  size_t alike_samples = 0;  // Those on which the two had one shape.
  Difference difference = {};
};

// One for each output of numbers, bools or strings. One that is not of floats has none if float
// outputs show the errors of all its layers, since a near tie among scores changes a class or an
// order at no loss.
std::vector<Drift> DriftsOf(const graph::Graph& graph, std::span<const Layer> layers);

// The largest error. Outputs of which nothing was compared do not count.
double WorstOf(const std::vector<Drift>& drifts);

// An output in which the source model gave nothing to compare, so that some layer's error went
// unseen. Null if there is none.
const Drift* FindUnmeasured(const std::vector<Drift>& drifts);

}  // namespace tiercel::quantize
