#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "serialization/huggingface/json.h"
#include "serialization/huggingface/safetensors.h"
#include "serialization/lowering/tensor.h"

namespace tiercel::huggingface {

using lowering::Tensor;

// A torch.nn.Linear: the tensor `module`.weight of [outputs, inputs], and perhaps `module`.bias.
struct Projection {
  std::string module;
  int64_t outputs;
};
using Projections = std::vector<Projection>;

// Adds a checkpoint's modules to a graph, in float32. Their steps are named for them.
class Layers {
 public:
  Layers(graph::Graph& graph, Checkpoint& checkpoint);

  graph::Graph& graph() const { return builder_.graph(); }
  lowering::Emitter& emit() { return emit_; }
  bool Has(const std::string& tensor) const { return checkpoint_.Has(tensor); }
  // The first of the prefixes under which that tensor is found.
  std::string FindPrefix(std::initializer_list<const char*> prefixes,
                         const std::string& tensor) const;
  // Fails if some tensor whose name begins so has no part in the graph.
  void RequireAllUsed(const std::string& prefix) const;

  // Whether two modules have the same weights, of that shape, and no bias.
  bool AreAlike(const std::string& module, const std::string& other, int64_t rows, int64_t columns);

  // An int32 input of the model, whose dimensions have these names.
  Tensor Indices(const std::string& name, std::initializer_list<const char*> dims);

  std::vector<float> Vector(const std::string& tensor, int64_t size);
  // [rows, columns], less the rows before `first_row`.
  Tensor Table(const std::string& module, int64_t rows, int64_t columns, int64_t first_row = 0);
  // [inputs, the outputs of all the parts], as MatMul takes it.
  Tensor Matrix(const Projections& parts, int64_t inputs);
  // One such for each expert.
  Tensor Matrices(const std::vector<Projections>& experts, int64_t inputs);

  // One product that makes the parts' outputs side by side.
  Tensor Linear(Tensor x, const Projections& parts);
  Tensor Linear(Tensor x, const std::string& module, int64_t outputs) {
    return Linear(x, {{module, outputs}});
  }
  Tensor LayerNorm(Tensor x, const std::string& module, double epsilon);

 private:
  graph::Builder builder_;
  lowering::Emitter emit_;
  Checkpoint& checkpoint_;
};

// The function that the setting `key` names.
Tensor Activate(Tensor x, const Object& config, const char* key);

// What the model is for: the end of its class's name, such as "ForCausalLM"; or "" for a bare one.
std::string HeadOf(const Object& config);

}  // namespace tiercel::huggingface
