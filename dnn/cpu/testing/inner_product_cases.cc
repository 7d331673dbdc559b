#include "dnn/cpu/testing/inner_product_cases.h"

#include <cmath>

#include "dnn/testing/catalogue.h"

namespace tiercel::cpu {

check::Cases InnerProductCases() {
  using check::ConvCase;
  using check::Floats;
  using check::Fused;
  constexpr Precision kFp32 = Precision::kFp32;
  constexpr Fused kRelu6 = {
      .bias = true, .residual = true, .activation = Activation::kClamp, .high = 6};
  constexpr Fused kScaledGelu = {.scale = 0.5f, .bias = true, .activation = Activation::kGelu};
  check::Cases cases;
  const auto add = [&](const check::Spec& a, const check::Spec& b, const Fused& fused = {}) {
    cases.push_back(check::MatMulCase(kFp32, a, b, fused));
  };
  for (int64_t rows = 1; rows <= 9; ++rows) {
    add(Floats({rows, 95 + rows}), Floats({95 + rows, 90 + 9 * rows}).Constant(), kRelu6);
  }
  add(Floats({2, 769}), Floats({769, 300}).Constant(), kScaledGelu);
  add(Floats({131, 100}).Within({131, 120}), Floats({100, 97}).Constant(DType::kFloat16), kRelu6);
  add(Floats({11, 1600}), Floats({1600, 130}).Constant(), kRelu6);
  add(Floats({2, 1, 5, 96}), Floats({2, 96, 96}).Constant());

  // A cycle whose length is prime puts its last value in some rows and slices, and not in others.
  for (const double odd : {1e4, 1e30, double{INFINITY}, double{NAN}}) {
    std::vector<double> values(1009);
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<double>(i * i));
    values.back() = odd;
    add(Floats({13, 800}).Values(values), Floats({800, 100}).Constant(), {.residual = true});
    add(Floats({5, 100}), Floats({100, 100}).Values(values).Constant());
    add(Floats({2, 100}).Values({0}), Floats({100, 100}).Values(values).Constant(), {.bias = true});
  }
  // Only the second panel has a sparse column.
  std::vector<double> weights(96 * 170);
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = i % 340 == 40 ? 0 : std::sin(static_cast<double>(i * i));
  }
  for (const int64_t rows : {1, 3, 9})
    add(Floats({rows, 96}), Floats({96, 170}).Values(weights).Constant());

  cases.push_back(ConvCase(kFp32, {1, 5, 4, 100}, 112, 1, 1, 1, kRelu6));
  cases.push_back(ConvCase(kFp32, {1, 7, 6, 100}, 96, 3, 2, 1, kScaledGelu));  // Taps in a slice.
  cases.push_back(ConvCase(kFp32, {1, 3, 4, 820}, 96, 2, 2, 1, kRelu6));       // Slices of a tap.
  cases.push_back(ConvCase(kFp32, {2, 5, 5, 32}, 200, 3, 2, 2, kRelu6));
  // Most taps lie in the padding.
  cases.emplace_back("widely dilated", kFp32, ConvOp{check::Sliding(1, 4, 4), 1},
                     std::vector{Floats({1, 3, 6, 260}), Floats({96, 3, 3, 260}).Constant()});
  cases.back().steps[0] =
      check::WithEpilogue(cases.back().steps[0].op(), cases.back().steps[0].inputs, kRelu6);
  return cases;
}

}  // namespace tiercel::cpu
