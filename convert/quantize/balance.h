#pragma once

#include <string>
#include <vector>

#include "convert/quantize/layers.h"
#include "convert/quantize/sample_runner.h"
#include "graph/ir/graph.h"

// A few of a language model's channels are far larger than the rest, whatever its text, so the
// errors of the weights that they meet matter most. Random tokens are enough to find them.

namespace tiercel::quantize {

// For each input channel of a layer, its mean share of a token's squares. The mean of all is
// about 1.
using Importance = std::vector<float>;

// Whether it is a decoder with a paged KV cache, whose inputs are known.
bool IsLanguageModel(const graph::Graph& graph);

// Makes outputs of the inputs of such a model's layers. `MeasureImportance` takes the result.
std::vector<std::string> AddImportanceProbes(graph::Graph& graph, const std::vector<Layer>& layers);
// One for each layer. It is empty if there was no probe, or nothing finite to see.
std::vector<Importance> MeasureImportance(SampleRunner& model,
                                          const std::vector<std::string>& probes);

// Gives each wanted layer its importance. Where the constant that makes its input can take the
// inverse, it first scales up the rows of weights that are important or small, as AWQ does. That
// changes no result and adds no step.
void Balance(graph::Graph& graph, const std::vector<Importance>& importances,
             std::vector<Layer>& layers);

}  // namespace tiercel::quantize
