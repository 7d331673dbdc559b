#include <cmath>
#include <string>

#include "dnn/testing/catalogue.h"

namespace tiercel::check {

Case LocalConvCase(Precision precision, const Dims& x, const Dims& tiles, int64_t filters,
                   int64_t kernel, int64_t stride, int64_t groups, const Fused& fused) {
  const double bound = 2 / std::sqrt(kernel * kernel * std::max<int64_t>(x[3] / groups, 1));
  const Dims w = {tiles[0], tiles[1], groups, kernel, kernel, x[3] / groups, filters / groups};
  const Step step = WithEpilogue(LocalConvOp{Sliding(stride, kernel / 2), {}},
                                 {Floats(x), Floats(w).Between(-bound, bound).Constant()}, fused);
  return {std::string(DimsText(x).c_str()) + " by " + DimsText(w).c_str(), precision, step.op(),
          step.inputs};
}

Cases LocalConvCases(Precision precision) {
  constexpr Fused kRelu = {.bias = true, .residual = true, .activation = Activation::kClamp};
  constexpr Fused kScaled = {0.5, true, true, true, Activation::kSigmoid};
  Cases cases = {
      LocalConvCase(precision, {1, 5, 4, 16}, {5, 4}, 72, 3, 1, 1, kRelu),
      LocalConvCase(precision, {9, 5, 4, 6}, {3, 2}, 15, 3, 2, 3, kRelu),
      LocalConvCase(precision, {3, 3, 2, 8}, {3, 2}, 8, 1, 1, 2, kScaled),
      LocalConvCase(precision, {2, 6, 14, 8}, {3, 2}, 20, 3, 1, 1, kScaled),
      LocalConvCase(precision, {5, 4, 6, 4}, {2, 2}, 4, 5, 1, 4, kRelu),
      LocalConvCase(precision, {1, 2, 101, 3}, {1, 1}, 2, 3),
      LocalConvCase(precision, {101, 1, 2, 2}, {1, 2}, 3, 1),
      LocalConvCase(precision, {1, 2, 2, 0}, {2, 1}, 4, 3, 1, 1, {.bias = true}),
  };
  const LocalConvOp uneven = {{{2, 1}, {1, 2}, {0, 2}, {1, 1}}, {}};
  const Spec x = Floats({2, 7, 5, 8});
  const Spec w = Floats({2, 3, 2, 2, 2, 4, 6});
  cases.push_back({"an uneven window", precision, uneven, {x, w}});
  cases.push_back(
      {"views", precision, uneven, {x.Ordered({0, 3, 1, 2}), w.Ordered({2, 0, 1, 5, 3, 4, 6})}});
  cases.push_back({"a slice",
                   precision,
                   uneven,
                   {x.Within({2, 7, 5, 11}).Aligned(4), w.Constant(DType::kFloat16)}});
  return cases;
}

}  // namespace tiercel::check
