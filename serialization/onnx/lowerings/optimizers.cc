// One step of gradient descent. The gradients are inputs, so these are only formulas.

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// What one tensor's update is made from.
struct Descent {
  Tensor rate;
  Tensor steps_taken;
  Tensor x;
  Tensor gradient;  // With that of the norm's penalty.
  Tensors averages;
};

// The inputs after the rate and the count of steps are all the tensors, then all their gradients,
// then each kind of average in turn. `update` gives the new tensor and averages, which the outputs
// list in the same way.
void OutputDescent(Node& node, int averages, const std::function<Tensors(const Descent&)>& update) {
  const Tensors given = node.InputsFrom(2);
  const size_t count = given.size() / (2 + averages);
  if (count == 0 || given.size() % (2 + averages) != 0) {
    Invalid("expected %d inputs for each tensor, found %zu in all", 2 + averages, given.size());
  }
  std::vector<Tensors> updated;
  for (size_t i = 0; i < count; ++i) {
    const Tensor x = given[i];
    Descent descent = {OneElement(node.Input(0)).Cast(x.type()),
                       OneElement(node.Input(1)).Cast(x.type()),
                       x,
                       given[count + i] + x * node.Float("norm_coefficient", 0),
                       {}};
    for (int k = 0; k < averages; ++k) descent.averages.push_back(given[(2 + k) * count + i]);
    updated.push_back(update(descent));
  }
  for (int k = 0; k <= averages; ++k) {
    for (const Tensors& results : updated) node.Output(results[k]);
  }
}

void Adagrad(Node& node) {
  OutputDescent(node, 1, [&](const Descent& d) -> Tensors {
    const Tensor rate = d.rate / (1 + d.steps_taken * node.Float("decay_factor", 0));
    const Tensor squares = d.averages[0] + d.gradient * d.gradient;
    return {d.x - rate * d.gradient / (Apply(kSqrt, squares) + node.Float("epsilon", 1e-6f)),
            squares};
  });
}

void Adam(Node& node) {
  const double alpha = node.Float("alpha", 0.9f);
  const double beta = node.Float("beta", 0.999f);
  OutputDescent(node, 2, [&](const Descent& d) -> Tensors {
    const Tensor mean = alpha * d.averages[0] + (1 - alpha) * d.gradient;
    const Tensor squares = beta * d.averages[1] + (1 - beta) * d.gradient * d.gradient;
    const Tensor correction = Apply(kSqrt, 1 - Apply(kPow, beta, d.steps_taken)) /
                              (1 - Apply(kPow, alpha, d.steps_taken));
    const Tensor rate = d.rate * Select(0 < d.steps_taken, correction, 1);
    const Tensor x = d.x - rate * mean / (Apply(kSqrt, squares) + node.Float("epsilon", 1e-6f));
    return {x * (1 - node.Float("norm_coefficient_post", 0)), mean, squares};
  });
}

void Momentum(Node& node) {
  const double alpha = node.Float("alpha");
  const bool looks_ahead = node.Choice("mode", {"standard", "nesterov"}) == "nesterov";
  OutputDescent(node, 1, [&](const Descent& d) -> Tensors {
    const Tensor push = Select(0 < d.steps_taken, d.gradient * node.Float("beta"), d.gradient);
    const Tensor velocity = alpha * d.averages[0] + push;
    return {d.x - d.rate * (looks_ahead ? d.gradient + alpha * velocity : velocity), velocity};
  });
}

constexpr Operator kOptimizerOperators[] = {
    {"ai.onnx.preview.training.Adagrad", Adagrad},
    {"ai.onnx.preview.training.Adam", Adam},
    {"ai.onnx.preview.training.Momentum", Momentum},
};

}  // namespace

Operators OptimizerOperators() { return kOptimizerOperators; }

}  // namespace tiercel::onnx
