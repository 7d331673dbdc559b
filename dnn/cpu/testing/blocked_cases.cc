#include "dnn/cpu/testing/blocked_cases.h"

#include <cmath>
#include <string>

#include "dnn/core/groups.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cpu {
namespace {

using check::Cases;
using check::ConvCase;
using check::Floats;
using check::Fused;
using check::MatMulCase;
using check::Sliding;
using check::Spec;
using check::Step;

constexpr Precision kFp32 = Precision::kFp32;
constexpr Fused kResidualRelu = {.bias = true, .residual = true, .activation = Activation::kClamp};
constexpr Fused kRelu6 = {.bias = true, .activation = Activation::kClamp, .high = 6};
constexpr Fused kSiluThenResidual = {.bias = true,
                                     .residual = true,
                                     .residual_after_activation = true,
                                     .activation = Activation::kSilu};
constexpr Fused kScaled = {
    .scale = 0.5f, .bias = true, .residual = true, .activation = Activation::kClamp};

void AddMatMuls(Cases& cases) {
  const auto add = [&](int64_t rows, int64_t k_size, int64_t columns, const Fused& fused) {
    cases.push_back(
        MatMulCase(kFp32, Floats({rows, k_size}), Floats({k_size, columns}).Constant(), fused));
  };
  for (int64_t rows = 1; rows <= 7; ++rows) {
    for (const int64_t columns : {4, 8, 16, 29, 32, 48, 64, 131, 208}) {
      add(rows, 5, columns, kResidualRelu);
    }
  }
  for (const Dims& order : {Dims{0, 1, 2}, Dims{0, 2, 1}}) {
    cases.push_back(MatMulCase(kFp32, Floats({2, 1, 2, 77}), Floats({3, 77, 341}).Ordered(order),
                               order[1] == 1 ? kScaled : kSiluThenResidual));
  }
  for (const int64_t columns : {80, 96, 112, 144, 333}) add(1, 9, columns, kResidualRelu);
  add(13, 1700, 75, kResidualRelu);
  add(1, 1700, 300, kScaled);
  add(301, 24, 83, kSiluThenResidual);
  cases.push_back(MatMulCase(kFp32, Floats({3, 1, 50, 33}), Floats({2, 33, 270}).Ordered({0, 2, 1}),
                             kResidualRelu));
  cases.push_back(
      MatMulCase(kFp32, Floats({9, 130}), Floats({130, 300}).Constant(DType::kBFloat16)));
}

void AddConvs(Cases& cases) {
  const auto add = [&](const char* name, const Window& window, const Spec& x, const Spec& w,
                       int64_t groups = 1) {
    cases.emplace_back(name, kFp32, ConvOp{window, groups}, std::vector{x, w});
  };
  cases.push_back(ConvCase(kFp32, {1, 6, 5, 200}, 21, 3, 2, 1, kResidualRelu));  // Taps in parts.
  cases.push_back(ConvCase(kFp32, {1, 4, 3, 800}, 20, 3, 2, 1, kRelu6));         // Parts of taps.
  cases.push_back(ConvCase(kFp32, {2, 19, 21, 24}, 36, 3, 2, 3, kScaled));
  cases.push_back(ConvCase(kFp32, {2, 33, 31, 3}, 24, 7, 2, 1, kRelu6));
  cases.push_back(ConvCase(kFp32, {1, 9, 10, 60}, 60, 3, 1, 15, kResidualRelu));
  cases.push_back(ConvCase(kFp32, {1, 5, 5, 7}, 14, 3, 1, 7, kSiluThenResidual));
  add("planar stem", Sliding(2, 1), Floats({2, 70, 61, 3}).Ordered({0, 3, 1, 2}),
      Floats({16, 3, 3, 3}).Constant());

  cases.push_back(ConvCase(kFp32, {1, 8, 8, 75}, 70, 3, 1, 1, kResidualRelu));
  cases.push_back(ConvCase(kFp32, {3, 15, 11, 19}, 21, 3, 1, 1, kSiluThenResidual));
  cases.push_back(ConvCase(kFp32, {1, 14, 14, 32}, 32, 3, 1, 1, kScaled));
  const Spec filters = Floats({24, 3, 3, 24});
  add("3x3, unpadded view", Sliding(1, 0), Floats({1, 14, 18, 24}).Within({1, 14, 18, 40}),
      filters);
  for (const int64_t few : {1, 3, 5}) {
    cases.push_back(ConvCase(kFp32, {2, 9, 7, 75}, few, 3, few == 5 ? 2 : 1, 1,
                             few == 3 ? kResidualRelu : kSiluThenResidual));
  }
  for (const int64_t dilation : {2, 5}) {
    const ConvOp dilated = {Sliding(1, dilation, dilation), 1};
    cases.emplace_back("3x3, dilated", kFp32, dilated,
                       std::vector{Floats({2, 8 * dilation, 11 * dilation + 1, 24}), filters});
    cases.back().steps[0] = check::WithEpilogue(dilated, cases.back().steps[0].inputs,
                                                dilation == 2 ? kSiluThenResidual : kResidualRelu);
  }
  cases.push_back(ConvCase(kFp32, {1, 70, 66, 35}, 70, 3, 1, 1, kResidualRelu));  // Many blocks.
  add("3x3x3, in many blocks", Sliding(1, 1, 1, 3), Floats({1, 9, 24, 24, 17}),
      Floats({17, 3, 3, 3, 17}));
  add("3x3x3", Sliding(1, 1, 1, 3), Floats({2, 3, 8, 11, 140}), Floats({20, 3, 3, 3, 140}));
  add("3x3 in two planes, unpadded and dilated", Sliding(1, 0, 2, 3), Floats({1, 5, 12, 20, 24}),
      Floats({70, 2, 3, 3, 24}).Constant());
  for (const double special : {INFINITY, NAN}) {
    std::vector<double> values(3001, 0.25);
    values[1500] = special;
    add("3x3, not finite", Sliding(1, 1), Floats({1, 12, 12, 24}).Values(values),
        filters.Constant());
  }

  for (const int64_t kernel : {3, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      cases.push_back(ConvCase(kFp32, {2, 9, 31, 19}, 19, kernel, stride, 19, kResidualRelu));
      for (const int64_t pad : {int64_t{0}, kernel}) {
        add("depthwise, other padding", Sliding(stride, pad), Floats({1, 8, 22, 16}),
            Floats({16, kernel, kernel, 1}), 16);
      }
    }
    for (const int64_t channels : {1, 2, 3}) {
      cases.push_back(
          ConvCase(kFp32, {1, 4, 101, channels}, channels, kernel, 1, channels, kResidualRelu));
      add("depthwise, few channels", Sliding(1, 2 * kernel, 2), Floats({1, 3, 100, channels}),
          Floats({channels, kernel, kernel, 1}), channels);
    }
    for (const int64_t pad : {int64_t{0}, kernel / 2 * 3, 2 * kernel}) {
      add("depthwise, dilated", Sliding(1, pad, 3), Floats({1, 26, 50, 17}),
          Floats({17, kernel, kernel, 1}), 17);
    }
  }
}

void AddGroups(Cases& cases) {
  const auto conv = [](const Dims& x, int64_t filters, int64_t kernel, int64_t stride,
                       int64_t groups, const Fused& fused, bool follows) {
    Step step = ConvCase(kFp32, x, filters, kernel, stride, groups, fused).steps[0];
    if (follows) step.inputs.erase(step.inputs.begin());
    return step;
  };
  for (const int64_t stride : {1, 2}) {
    const int64_t kernel = 1 + 2 * stride;
    const Dims wide = {2, 40, 18, 44};
    const Step project = conv({2, 40 / stride, 18 / stride, 44}, 12, 1, 1, 1, kResidualRelu, true);
    cases.push_back({"inverted residual in bands",
                     kFp32,
                     GroupKind::kInvertedResidual,
                     {conv({2, 40, 18, 12}, 44, 1, 1, 1, kSiluThenResidual, false),
                      conv(wide, 44, kernel, stride, 44, kScaled, true), project}});
    cases.push_back({"depthwise and pointwise in bands",
                     kFp32,
                     GroupKind::kDepthwisePointwise,
                     {conv(wide, 44, kernel, stride, 44, kRelu6, false), project}});
  }
  const Spec part = Floats({1, 24, 16, 32});
  const check::Case bands = {"bands into gaps",
                             kFp32,
                             GroupKind::kDepthwisePointwise,
                             {conv(part.shape, 32, 3, 1, 32, kRelu6, false),
                              conv(part.shape, 32, 1, 1, 1, kSiluThenResidual, true)}};
  for (const check::Case& one :
       {bands, ConvCase(kFp32, part.shape, 32, 3, 1, 1, kSiluThenResidual)}) {
    cases.push_back(one.Into(part.Within({1, 24, 16, 48})));
  }
}

void AddRowWise(Cases& cases) {
  const auto add = [&](const char* name, const Op& op, std::vector<Spec> inputs) {
    cases.emplace_back(name, kFp32, op, std::move(inputs));
  };
  for (const bool causal : {false, true}) {
    const Spec keys = Floats({1, 600, 1, 12});
    add("long keys", AttentionOp{0.3f, causal},
        {Floats({1, 110, 2, 12}), keys, keys, Floats({1, 1, 110, 600})});
  }
  for (const bool causal : {false, true}) {
    const Spec cache = Floats({2, 301, 2, 75}).Ordered({0, 2, 1, 3});
    add("decoding", AttentionOp{0.3f, causal},
        {Floats({2, 2, 6, 75}), cache, cache, Floats({2, 1, 1, 301})});
  }
  for (const int64_t k : {1, 7, 40}) {
    const Spec ties = Floats({3, 40, 90}).Values({0, -0.0, NAN, 2, -INFINITY, 2, -1});
    add("top of ties", TopKOp{1, k == 7}, {ties, check::List({k})});
    add("top of rows", TopKOp{2, k == 1},
        {Floats({3, 40, 90}).Ordered({2, 0, 1}), check::List({k})});
  }
  for (const bool zeros : {false, true}) {
    const Spec keys = Floats({2, 20, 2, 16});
    add("blocks that see no key", AttentionOp{0.3f, true, zeros},
        {Floats({2, 90, 4, 16}), keys, keys});
  }
  for (const ReduceKind kind : {ReduceKind::kMean, ReduceKind::kMax}) {
    add("long row", ReduceOp{kind}, {Floats({2, 40'001}), check::List({1})});
    add("long column", ReduceOp{kind}, {Floats({17'000, 3}), check::List({0})});
    add("three runs", ReduceOp{kind}, {Floats({3, 2, 5, 70, 4}), check::List({0, 2, 4})});
    add("wide", ReduceOp{kind}, {Floats({2, 130, 300}), check::List({1})});
  }
  for (const DType type : {DType::kInt32, DType::kInt64}) {
    add("integer rows", ReduceOp{ReduceKind::kSum},
        {check::Typed(type, {70, 3, 101}).Between(-2e9, 2e9), check::List({-1, 1})});
  }
  add("long norm", NormOp{1, 1e-5f}, {Floats({3, 9001}).Between(10, 12)});
  add("norm of huge values", NormOp{1, 1e-5f, false}, {Floats({3, 70}).Between(1e20, 1e21)});
  add("long group norm", GroupNormOp{3, 1e-5f}, {Floats({2, 9001, 6}).Between(10, 12)});
  add("group norm of huge values", GroupNormOp{2, 1e-5f}, {Floats({1, 70, 4}).Between(1e20, 1e21)});
  add("group norm of tiny values", GroupNormOp{2, 0}, {Floats({1, 70, 4}).Between(1e-26, 1e-25)});
  add("norm of tiny values", NormOp{1, 0}, {Floats({3, 9001}).Between(1e-26, 1e-25)});
  add("long softmax", SoftmaxOp{1}, {Floats({2, 70'001}).Between(-6, 6)});
  add("softmax down long columns", SoftmaxOp{0, true}, {Floats({17'001, 5}).Between(-6, 6)});
  add("softmax down columns", SoftmaxOp{1}, {Floats({3, 101, 70}).Between(-20, 20)});
  // Its weights overflow the caches.
  cases.push_back(check::RecurrentCase(kFp32, {RecurrentCell::kLstm}, {3, 2, 2, 400}));
  add("wide pool", PoolOp{Sliding(2, 1), PoolKind::kMax, {3, 3}}, {Floats({2, 30, 31, 35})});
}

void AddMovement(Cases& cases) {
  ProgramBuilder copy;
  copy.Input(0, DType::kFloat32);
  ProgramBuilder sum;
  const int x = sum.Input(0, DType::kFloat32);
  const int scaled = sum.Apply(Opcode::kMul, x, sum.Constant(DType::kFloat32, 3));
  sum.Apply(Opcode::kAdd, scaled, sum.Input(1, DType::kFloat32));
  for (const Dims& order : {Dims{0, 1, 2}, Dims{0, 2, 1}, Dims{2, 1, 0}, Dims{1, 0, 2}}) {
    const Spec view = Floats({5, 37, 301}).Ordered(order);
    cases.emplace_back("large copy", kFp32, MapOp{copy.program()}, std::vector{view});
    cases.emplace_back("large map", kFp32, MapOp{sum.program()},
                       std::vector{view, Floats({37, 1})});
  }
  cases.emplace_back(
      "many slices", kFp32, GatherOp{GatherMode::kSlices, 1},
      std::vector{Floats({3, 50, 70}), check::Typed(DType::kInt64, {7, 31}).Between(-50, 49)});
  const auto indices = [](const Dims& shape) {
    return check::Typed(DType::kInt64, shape).Between(-5, 4);
  };
  cases.emplace_back("scatter slices", kFp32, ScatterOp{true},
                     std::vector{Floats({5, 6, 7}), indices({3, 9, 2}), Floats({3, 9, 7})});
  cases.emplace_back("scatter elements", kFp32, ScatterOp{false, 1},
                     std::vector{Floats({4, 5, 7}), indices({3, 9, 6}), Floats({3, 9, 6})});
  std::vector<double> repeated;
  for (const double row : {3, -1, 0, 3, -5, 2, 1}) repeated.insert(repeated.end(), 42, row);
  const Spec rows = indices({2, 9, 6, 7}).Strided({9, 1, 0, 0}).Values(repeated);
  cases.emplace_back("gather broadcast rows", kFp32, GatherOp{GatherMode::kElements, 1},
                     std::vector{Floats({3, 5, 6, 7}), rows});
  for (const Dims& shape : {Dims{2, 5, 6, 7}, Dims{2, 5, 8, 7}}) {
    cases.emplace_back("scatter broadcast rows", kFp32, ScatterOp{false, 1},
                       std::vector{Floats(shape), rows, Floats(rows.shape)});
  }
  cases.emplace_back("scatter no elements", kFp32, ScatterOp(),
                     std::vector{Floats({4, 5}), indices({0, 5}), Floats({0, 5})});
  cases.emplace_back("scatter no slices", kFp32, ScatterOp{true},
                     std::vector{Floats({4, 5}), indices({0, 1}), Floats({0, 5})});
  for (const Opcode opcode : {Opcode::kLog, Opcode::kLog1p, Opcode::kExpm1, Opcode::kSigmoid}) {
    ProgramBuilder function;
    function.Apply(opcode, function.Input(0, DType::kFloat32));
    const std::vector<double> edges = {0, -1, 1, 1e-42, 3e38, -88, -200, INFINITY, -INFINITY, NAN};
    for (const Spec& values : {Floats({999}).Between(-1e-6, 1e-6), Floats({999}).Between(-1, 3),
                               Floats({999}).Between(0.999, 1.001), Floats({10}).Values(edges)}) {
      cases.emplace_back(NameOf(opcode), kFp32, MapOp{function.program()}, std::vector{values});
    }
  }
  for (const Opcode opcode : {Opcode::kSin, Opcode::kCos}) {
    ProgramBuilder function;
    function.Apply(opcode, function.Input(0, DType::kFloat32));
    for (const double most : {1e-6, 7.0, 3e4, 3e38}) {
      cases.emplace_back(NameOf(opcode), kFp32, MapOp{function.program()},
                         std::vector{Floats({999}).Between(-most, most)});
    }
  }
  cases.emplace_back(
      "many lines", kFp32, PadOp{PadFill::kReflect},
      std::vector{Floats({40, 33, 30}), Floats({}), check::List({2, 3, 0, -1, 4, 0})});
}

void AddBoxes(Cases& cases) {
  // Inside, across the edge, outside, reversed, empty, and wider than the image.
  const Spec boxes = Floats({6, 4}).Values(
      {1, 2, 8, 6, -3, 7.5, 9, 9, 40, 3, 5, 5, 9, 10, -7, -8, 4, 4, 0, 0, -9, -9, 41, 37});
  const Spec images = check::Typed(DType::kInt64, {6}).Between(0, 1);
  for (const int samples : {0, 1, 2, 5}) {
    cases.emplace_back("boxes", kFp32, RoiPoolOp{RoiKind::kAverage, 3, 4, samples},
                       std::vector{Floats({2, 11, 13, 71}).Within({2, 12, 14, 72}), boxes, images});
  }
}

void AddForests(Cases& cases) {
  const std::vector<double> edges = {0,      -0.0,     0.1,       0.1f, 1,  1e-50, 1e300,
                                     -1e300, INFINITY, -INFINITY, NAN,  -2, 3e38};
  // Every test meets every threshold, at a root. Every third node leads on to the next such.
  std::vector<double> roots = {-2};
  std::vector<double> nodes;
  int count = 0;
  for (int outcomes = 0; outcomes < 16; ++outcomes) {
    if (outcomes == (kBelow | kAbove) || outcomes == (kEqualTo | kMissing)) continue;
    for (size_t i = 0; i < edges.size(); ++i, ++count) {
      roots.push_back(count);
      const int failed = count % 3 == 0 && count < 170 ? count + 3 : -2 - count;
      nodes.insert(nodes.end(), {count % 5 * 1.0, outcomes * 1.0, -1.0 - count, failed * 1.0});
    }
  }
  for (const int64_t rows : {1, 500}) {
    cases.emplace_back(
        "forest", kFp32, TreesOp(),
        std::vector{Floats({rows, 5}).Values(edges),
                    check::Typed(DType::kInt32, {count + 1}).Values(roots).Constant(),
                    check::Typed(DType::kInt32, {count, 4}).Values(nodes).Constant(),
                    check::Typed(DType::kFloat64, {count}).Values(edges).Constant(),
                    check::Typed(DType::kFloat64, {count + 1, 3}).Constant()});
  }
}

}  // namespace

Cases BlockedCases() {
  Cases cases;
  for (const auto add :
       {AddMatMuls, AddConvs, AddGroups, AddRowWise, AddMovement, AddBoxes, AddForests})
    add(cases);
  return cases;
}

Cases WithLoweredOperands(Cases cases, Precision precision) {
  for (check::Case& one : cases) {
    const Step& first = one.steps[0];
    const bool multiplies =
        EpilogueOf(first.op()) != nullptr || IdOf(first.op()) == AttentionOp::kId;
    if (!multiplies || first.inputs[0].type != DType::kFloat32) continue;
    one.precision = precision;
    one.output.storage = one.between.storage = DType::kFloat32;
    for (Step& step : one.steps) {
      for (Spec& input : step.inputs) {
        if (input.type == DType::kFloat32) input.storage = DType::kFloat32;
      }
    }
  }
  return cases;
}

}  // namespace tiercel::cpu
