#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "serialization/huggingface/layers.h"

namespace tiercel::huggingface {

// The rotary position embedding of the layers of one type.
class Rotary {
 public:
  // `layer_type` is "full_attention" or "sliding_attention", and `positions` is [tokens].
  Rotary(const Object& config, const std::string& layer_type, int64_t head_size, Tensor positions);

  // If set, later positions would need other frequencies for all tokens, and are an error.
  std::optional<int64_t> position_limit() const { return position_limit_; }
  // x is [tokens, heads, head size].
  Tensor Apply(Tensor x) const;

 private:
  std::optional<int64_t> position_limit_;
  std::optional<Tensor> cosines_;  // [tokens, 1, 1, pairs]
  std::optional<Tensor> sines_;    // [tokens, 1, 2, pairs], negated for the first of each pair.
};

}  // namespace tiercel::huggingface
