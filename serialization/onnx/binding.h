#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "serialization/lowering/tensor.h"
#include "serialization/onnx/source.h"

namespace tiercel::onnx {

// By name, since the core has others that are called so.
using lowering::Tensor;
using lowering::TensorOrNumber;

// The rank of the innermost tensors of a sequence or an optional, if not one of these.
inline constexpr int kAnyItemRank = -1;
inline constexpr int kNoItemsYet = -2;
int MergeItemRanks(int a, int b);

// A sequence whose length is known while importing. It costs nothing unless it has to become
// handles.
struct KnownSequence {
  Emitter* emitter;
  DType item_type;
  Tensors items;
};

// What an ONNX name stands for: a tensor, or a sequence, an optional or a map as its handles.
class Binding {
 public:
  Binding() = default;  // An input left out.
  Binding(Tensor tensor, int item_rank = kAnyItemRank) : held_(tensor), item_rank_(item_rank) {}
  Binding(KnownSequence sequence);
  Binding(Emitter& emitter, const SourceTensor& constant);

  bool empty() const { return held_.index() == 0; }
  // Null for a KnownSequence.
  graph::Value* value() const {
    return std::holds_alternative<Tensor>(held_) ? std::get<Tensor>(held_).value() : nullptr;
  }
  const KnownSequence* known_sequence() const { return std::get_if<KnownSequence>(&held_); }
  bool is_optional() const;
  // For a tensor, its own rank.
  int item_rank() const;

  // Throws unless it is a plain tensor.
  Tensor tensor() const;
  // Anything as one value, such as a region can take or give.
  Tensor AsValue() const;

 private:
  std::variant<std::monostate, Tensor, KnownSequence> held_;
  int item_rank_ = kAnyItemRank;
};

using Bindings = std::vector<Binding>;

Tensor Box(Tensor x);
// The value that one handle stands for. `item_rank` is that of the innermost tensors.
Binding Unbox(Tensor handle, int item_rank);
// A constant of strings.
Tensor Strings(Emitter& emitter, const Dims& shape, const std::vector<std::string>& strings);
// The type of the value that a port declares.
DType TypeOf(const SourcePort& port);

}  // namespace tiercel::onnx
