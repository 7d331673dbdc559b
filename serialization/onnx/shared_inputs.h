#pragma once

#include <vector>

#include "serialization/lowering/tensor.h"

// Some inputs are only ever broadcast against another, as one row of positions may be against a
// batch of tokens. Doing that first changes no output, and lets the rest of the graph count on the
// two being equally large.

namespace tiercel::onnx {

// An axis of a graph's input.
struct InputAxis {
  bool operator==(const InputAxis&) const = default;

  int input;
  int axis;
};

struct SharedAxis {
  InputAxis own;
  InputAxis partner;  // It has the same declared name.
  // The partner comes later, and is shared in turn, so either may be the smaller.
  bool is_mutual = false;
};

// For a graph as it was imported, with no two dimensions taken to be equal for their name. Each
// comes after its partner, unless they are mutual.
std::vector<SharedAxis> FindSharedAxes(const graph::Graph& graph);

// Broadcasts the inputs of another import of that graph, in which these axes have no namesakes. A
// run fails if an axis is larger than its partner, unless they are mutual.
void BroadcastSharedAxes(const std::vector<SharedAxis>& axes, lowering::Tensors& inputs);

}  // namespace tiercel::onnx
