#include "serialization/onnx/lowerings/named_activation.h"

#include <cctype>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// clang-format off
constexpr NamedActivation kActivations[] = {
    {"relu", 0, 0, 0, [](Tensor x, double, double) { return Max(x, 0); }},
    {"tanh", 0, 0, 0, [](Tensor x, double, double) { return Apply(kTanh, x); }},
    {"sigmoid", 0, 0, 0, [](Tensor x, double, double) { return Apply(kSigmoid, x); }},
    {"affine", 2, 1, 0, [](Tensor x, double a, double b) { return x * a + b; }},
    {"leakyrelu", 1, 0.01, 0, [](Tensor x, double a, double) { return Select(x < 0, x * a, x); }},
    {"thresholdedrelu", 1, 1, 0, [](Tensor x, double a, double) { return Select(a < x, x, 0); }},
    {"scaledtanh", 2, 1, 1, [](Tensor x, double a, double b) { return a * Apply(kTanh, x * b); }},
    {"hardsigmoid", 2, 0.2, 0.5, [](Tensor x, double a, double b) { return Clamp(x * a + b, 0, 1); }},
    {"elu", 1, 1, 0, [](Tensor x, double a, double) { return Select(x < 0, a * Apply(kExpm1, x), x); }},
    {"clip", 2, -INFINITY, INFINITY, [](Tensor x, double a, double b) { return Clamp(x, a, b); }},
    {"softsign", 0, 0, 0, [](Tensor x, double, double) { return x / (Apply(kAbs, x) + 1); }},
    {"softplus", 0, 0, 0, [](Tensor x, double, double) { return Softplus(x); }},
};
// clang-format on

}  // namespace

NamedActivation NamedActivation::Find(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto* found = std::ranges::find(kActivations, name, &NamedActivation::name);
  if (found == std::end(kActivations)) Unsupported("activation '%s' is unknown", name.c_str());
  return *found;
}

NamedActivation NamedActivation::With(std::span<const float> alphas, size_t& next_alpha,
                                      std::span<const float> betas, size_t& next_beta) const {
  NamedActivation result = *this;
  if (parameters > 0 && next_alpha < alphas.size()) result.alpha = alphas[next_alpha++];
  if (parameters > 1 && next_beta < betas.size()) result.beta = betas[next_beta++];
  return result;
}

}  // namespace tiercel::onnx
