#include <numeric>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/ml.h"

// Linear models and support vector machines.

namespace tiercel::onnx {
namespace {

Tensor ReadReals(Node& node, const char* name, DType type) {
  return node.emit().Reals(node.FloatList(name)).Cast(type);
}

// [N, rows] for the rows in attribute `name`.
Tensor Products(Node& node, Tensor x, const char* name, const TensorOrNumber& rows) {
  return MatMul(x, ReadReals(node, name, x.type()).Reshape({rows, -1}).Transpose({1, 0}));
}

Tensor Affine(Node& node, const TensorOrNumber& rows) {
  const Tensor y = Products(node, ReadFeatures(node), "coefficients", rows);
  return node.FloatList("intercepts").empty() ? y : y + ReadReals(node, "intercepts", y.type());
}

// One score stands for two classes.
Tensor ForBothClasses(Tensor scores) {
  return scores.KnownDim(1) == 1 ? Concat(1, {-scores, scores}) : scores;
}

void LinearClassifier(Node& node) {
  node.Ignore({"multi_class"});
  const size_t rows = node.FloatList("intercepts").size();
  const Tensor classes = ReadList(node, "classlabels_").Dim(0);
  OutputClasses(node, ForBothClasses(Affine(node, rows > 0 ? TensorOrNumber(rows) : classes)));
}

void LinearRegressor(Node& node) {
  node.Output(Transformed(Affine(node, PositiveInt(node, "targets", 1)), ReadTransform(node))
                  .Cast(kFloat32));
}

// The kernel of each row of features with each of `count` vectors in attribute `name`.
Tensor KernelValues(Node& node, const char* name, int64_t count) {
  const std::string_view kernel = node.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<float> parameters = node.FloatList("kernel_params");
  parameters.resize(3);
  const float gamma = parameters[0];
  // In float64, because a distance from products cancels.
  const Tensor x = ReadFeatures(node).Cast(kFloat64);
  const Tensor products = Products(node, x, name, count);
  if (kernel == "LINEAR") return products;
  if (kernel == "POLY") return Apply(kPow, products * gamma + parameters[1], parameters[2]);
  if (kernel == "SIGMOID") return Apply(kTanh, products * gamma + parameters[1]);
  const Tensor vectors = ReadReals(node, name, kFloat64).Reshape({count, -1});
  const Tensor distances = (x * x).Reduce(ReduceKind::kSum, {1}, true) +
                           (vectors * vectors).Reduce(ReduceKind::kSum, {1}) - 2 * products;
  return Apply(kExp, distances * -gamma);
}

void SvmRegressor(Node& node) {
  node.Ignore({"support_vectors"});
  const int64_t count = node.Int("n_supports", 0);
  Tensor y = count > 0
                 ? Products(node, KernelValues(node, "support_vectors", count), "coefficients", 1)
                 : KernelValues(node, "coefficients", 1);
  y = y + ReadReals(node, "rho", kFloat64);
  if (node.Flag("one_class")) y = 2 * (0 < y).Cast(kFloat64) - 1;
  node.Output(Transformed(y, ReadTransform(node)).Cast(kFloat32));
}

// Class probabilities [N, K] from those of each class against each other, [N, K, K]: the second
// method of Wu, Lin and Weng, stopped where LIBSVM stops it.
Tensor Couple(Tensor pairwise, int64_t classes) {
  Emitter& emit = pairwise.emit();
  const Tensor place = emit.Iota(classes);
  const Tensor diagonal = (pairwise * pairwise).Reduce(ReduceKind::kSum, {1});
  const Tensor q = Select(Equal(place.Unsqueeze({1}), place), diagonal.Unsqueeze({1}),
                          -pairwise * pairwise.Transpose({0, 2, 1}));
  const auto shortfall = [&](Tensor p) {
    const Tensor qp = (q * p.Unsqueeze({1})).Reduce(ReduceKind::kSum, {2});
    return (p * qp).Reduce(ReduceKind::kSum, {1}, true) - qp;
  };
  const auto adjust_class = [&](Tensor chosen, const Tensors& p) -> Tensors {
    const Tensor change = Select(Equal(place, chosen), shortfall(p[0]) / diagonal, 0);
    return {(p[0] + change) / (1 + change.Reduce(ReduceKind::kSum, {1}, true))};
  };
  const auto share = 1 / static_cast<double>(classes);
  const auto sweep = [&](const Tensors& state) -> Tensors {
    const Tensor unsettled =
        0.005 * share <= Apply(kAbs, shortfall(state[2])).Reduce(ReduceKind::kMax, {1}, true);
    const Tensor next = Repeat(emit.Number(kInt64, classes), {state[2]}, adjust_class)[0];
    return {unsettled.Reduce(ReduceKind::kMax, {0, 1}), Select(unsettled, next, state[2])};
  };
  const Tensor even = emit.Number(kFloat64, share).Broadcast({diagonal.Shape()});
  return emit.Loop(emit.Number(kInt64, 100), emit.Number(kBool, 1), {even}, sweep)[0];
}

// A machine for each pair of classes, which vote.
void OutputPairwise(Node& node, const Ints& vectors_per_class) {
  Emitter& emit = node.emit();
  const int64_t classes = std::ssize(vectors_per_class);
  const std::vector<float> coefficients = node.FloatList("coefficients");
  Ints ends(classes);
  const auto fits = [&](int64_t count) { return count >= 0 && count <= std::ssize(coefficients); };
  if (std::ranges::all_of(vectors_per_class, fits)) {
    std::partial_sum(vectors_per_class.begin(), vectors_per_class.end(), ends.begin());
  }
  const int64_t vectors = ends.back();
  if (vectors == 0 || std::ssize(coefficients) != (classes - 1) * vectors) {
    Invalid("expected a coefficient for each vector and other class, found %zu",
            coefficients.size());
  }
  const int64_t pairs = classes * (classes - 1) / 2;
  emit.CountTable(vectors, pairs, std::ssize(coefficients));
  emit.CountTable(classes, classes, classes);
  std::vector<float> weights(vectors * pairs);
  Ints pair_of(classes * classes);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      pair_of[i * classes + j] = pair_of[j * classes + i] = pair;
      for (const auto& [own, row] : {std::pair(i, j - 1), std::pair(j, i)}) {
        for (int64_t v = ends[own] - vectors_per_class[own]; v < ends[own]; ++v) {
          weights[v * pairs + pair] = coefficients[row * vectors + v];
        }
      }
    }
  }
  const Tensor margins = MatMul(KernelValues(node, "support_vectors", vectors),
                                emit.Reals(weights).Cast(kFloat64).Reshape({vectors, pairs})) +
                         ReadReals(node, "rho", kFloat64);
  // From the first class's share of each pair, to each class's against each other.
  const auto against_each = [&](Tensor shares) {
    const Tensor first = shares.Gather(1, emit.List(pair_of).Reshape({classes, classes}));
    const Tensor row = Positions(first, 1);
    const Tensor column = Positions(first, 2);
    return Select(row < column, first, Select(column < row, 1 - first, 0));
  };
  const Tensor votes = against_each((0 < margins).Cast(kFloat64)).Reduce(ReduceKind::kSum, {2});
  node.Ignore({"prob_b"});
  if (node.FloatList("prob_a").empty()) return OutputClasses(node, votes, ForBothClasses(margins));
  const Tensor odds =
      margins * ReadReals(node, "prob_a", kFloat64) + ReadReals(node, "prob_b", kFloat64);
  OutputClasses(node, votes,
                Couple(against_each(Clamp(Apply(kSigmoid, -odds), 1e-7, 1 - 1e-7)), classes));
}

void SvmClassifier(Node& node) {
  const Ints vectors_per_class = node.IntList("vectors_per_class", Ints());
  if (!vectors_per_class.empty()) return OutputPairwise(node, vectors_per_class);
  const Tensor scores =
      KernelValues(node, "coefficients", ReadList(node, "classlabels_").FixedDim(0));
  OutputClasses(node, scores + ReadReals(node, "rho", kFloat64).Slice(0, 0, 1));
}

constexpr Operator kLinearModelOperators[] = {
    {"ai.onnx.ml.LinearClassifier", LinearClassifier},
    {"ai.onnx.ml.LinearRegressor", LinearRegressor},
    {"ai.onnx.ml.SVMClassifier", SvmClassifier},
    {"ai.onnx.ml.SVMRegressor", SvmRegressor},
};

}  // namespace

Operators LinearModelOperators() { return kLinearModelOperators; }

}  // namespace tiercel::onnx
