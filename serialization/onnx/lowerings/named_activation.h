#pragma once

#include <span>
#include <string>
#include <string_view>

#include "serialization/onnx/node.h"

namespace tiercel::onnx {

// An activation that an attribute of another operator names.
struct NamedActivation {
  // In any case of letters. Throws if it is unknown.
  static NamedActivation Find(std::string name);

  // Takes the next alpha and the next beta, but only if it has use for them.
  NamedActivation With(std::span<const float> alphas, size_t& next_alpha,
                       std::span<const float> betas, size_t& next_beta) const;
  Tensor operator()(Tensor x) const { return apply(x, alpha, beta); }

  std::string_view name;
  int parameters;
  double alpha;
  double beta;
  Tensor (*apply)(Tensor x, double alpha, double beta);
};

}  // namespace tiercel::onnx
