#pragma once

#include <map>
#include <span>
#include <vector>

#include "convert/quantize/layers.h"
#include "convert/quantize/statistics.h"
#include "graph/ir/graph.h"
#include "serialization/lowering/tensor.h"

namespace tiercel::quantize {

// Puts integer steps in place of a graph's layers, in the forms that the optimizer then fuses.
class LayerRewriter {
 public:
  // `layers` are all of the graph's.
  LayerRewriter(graph::Graph& graph, const Options& options, const std::vector<Layer>& layers);

  // Erases the layer's node and completes its outcome. `input` is what calibration saw of a
  // GEMM's input; without it, the GEMM is quantized by one of the methods that need none.
  void Replace(Layer& layer, const Statistics* input);

 private:
  // Weights that several layers share stay shared.
  struct Rounded {
    graph::Value* codes = nullptr;
    graph::Value* scales = nullptr;
    double error = 0;
    BlockMatMulOp blocks = {};  // Their form, if there are no scales.
  };
  struct Activation {
    graph::Value* codes = nullptr;
    ByteGrid grid;
  };

  const Rounded& Round(const Layer& layer);
  Rounded RoundToBlocks(const Layer& layer, std::span<const float> values) const;
  // Makes the steps that look up columns of a MatMul's weights read the rounded ones.
  void ShareWithLookups(const Layer& layer, const Rounded& weights);
  const Activation& Round(const Layer& layer, const Statistics& seen);
  // The additions that might as well read the 8-bit form of `x`.
  std::vector<graph::Use> Shortcuts(const graph::Value& x) const;
  lowering::Tensor StaticGemm(lowering::Emitter& emit, Layer& layer, const Statistics& seen);

  graph::Graph& graph_;
  const Options& options_;
  std::vector<bool> wanted_;  // By Node::id.
  std::map<std::pair<const graph::Value*, bool>, Rounded> weights_;
  std::map<const graph::Value*, Activation> activations_;
};

}  // namespace tiercel::quantize
