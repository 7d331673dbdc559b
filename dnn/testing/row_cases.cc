#include <cmath>
#include <string>

#include "dnn/testing/catalogue.h"

namespace tiercel::check {
namespace {

using enum DType;

std::string Text(const Dims& dims) { return DimsText(dims).c_str(); }

// Adds a case on `inputs`, then with input 0 laid out or typed in each awkward way.
void AddLayouts(Precision precision, const Op& op, std::vector<Spec> inputs, Cases& cases) {
  const Spec x = inputs[0];
  Dims wider = x.shape;
  wider.back() += 3;
  Dims reversed;
  for (int axis = x.shape.size() - 1; axis >= 0; --axis) reversed.push_back(axis);
  cases.push_back(Case("into float32", precision, op, inputs).Into(Spec().StoredAs(kFloat32)));
  for (const auto& [name, layout] : {std::pair("sliced", x.Within(wider).Aligned(4)),
                                     std::pair("transposed", x.Ordered(reversed)),
                                     std::pair("from float32", x.StoredAs(kFloat32))}) {
    inputs[0] = layout;
    cases.emplace_back(name, precision, op, inputs);
  }
  inputs[0] = x;
  for (const DType type : {kFloat16, kFloat64}) {
    for (Spec& input : inputs) input.type = IsFloat(input.type) ? type : input.type;
    cases.emplace_back(NameOf(type), precision, op, inputs);
  }
}

}  // namespace

Cases PoolCases(Precision precision) {
  Cases cases;
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kAverage}) {
    const auto add = [&](const char* name, const Window& window, const Dims& kernel, const Dims& x,
                         bool ceil_mode = false, bool count_padding = false) {
      cases.push_back({name + std::string(kind == PoolKind::kMax ? " max" : " average"),
                       precision,
                       PoolOp{window, kind, kernel, ceil_mode, count_padding},
                       {Floats(x).Between(-2, 1)}});
    };
    add("3x3", Sliding(2, 1), {3, 3}, {2, 14, 13, 64});
    add("2x2", Sliding(2, 0), {2, 2}, {1, 7, 8, 5});
    add("counted padding", Sliding(1, 1), {3, 3}, {1, 5, 4, 24}, false, true);
    add("ceiling", Sliding(2, 1), {3, 3}, {1, 6, 8, 8}, true, true);
    add("uneven", {{1, 3}, {2, 1}, {1, 0}, {0, 1}}, {3, 2}, {2, 9, 8, 19});
    add("same", {{2, 2}, {1, 1}, {0, 0}, {0, 0}, PadMode::kSameLower}, {3, 3}, {1, 6, 7, 8});
    add("1-D", Sliding(2, 1, 1, 1), {4}, {2, 15, 8});
    add("3-D", Sliding(2, 0, 1, 3), {2, 2, 2}, {1, 4, 5, 6, 8});
  }
  const PoolOp largest = {Sliding(2, 1), PoolKind::kMax, {3, 3}};
  AddLayouts(precision, largest, {Floats({2, 7, 6, 16})}, cases);
  cases.push_back({"int8", precision, largest, {Typed(kInt8, {1, 5, 5, 16})}});
  if (precision == Precision::kFp16) return cases;
  cases.push_back({"average whose sum overflows",
                   precision,
                   PoolOp{Sliding(2, 1), PoolKind::kAverage, {3, 3}},
                   {Floats({1, 7, 6, 16}).Between(1e38, 3e38)}});
  return cases;
}

Cases AttentionCases(Precision precision) {
  Cases cases;
  const auto scores = [](const Dims& shape) { return Floats(shape).Between(-2, 2); };
  // Batch, queries, keys, heads, key heads, head size, value head size.
  constexpr int64_t kSizes[][7] = {{1, 1, 1, 1, 1, 64, 64},     {2, 11, 11, 3, 3, 32, 32},
                                   {1, 70, 131, 2, 2, 64, 64},  {1, 1, 77, 4, 2, 64, 64},
                                   {1, 17, 33, 2, 1, 128, 128}, {2, 5, 9, 2, 2, 7, 13},
                                   {1, 9, 20, 1, 1, 80, 80}};
  for (const auto& [batch, queries, keys, heads, key_heads, head_size, value_head_size] : kSizes) {
    const std::vector<Spec> inputs = {scores({batch, queries, heads, head_size}),
                                      scores({batch, keys, key_heads, head_size}),
                                      Floats({batch, keys, key_heads, value_head_size})};
    const std::string name = Text(inputs[0].shape) + " on " + Text(inputs[2].shape);
    const float scale = 1 / std::sqrt(static_cast<float>(head_size));
    cases.emplace_back(name, precision, AttentionOp{scale}, inputs);
    cases.emplace_back(name + " causal", precision, AttentionOp{scale, true}, inputs);
  }
  const Spec x = scores({2, 70, 2, 64});
  const AttentionOp op = {0.125};
  const Spec packed = x.Within({2, 70, 6, 64});
  const Spec heads_first = x.Ordered({0, 2, 1, 3});
  cases.push_back({"packed", precision, op, {packed, packed, packed}});
  cases.push_back(
      {"heads first", precision, op, {heads_first, x.Ordered({0, 2, 3, 1}), heads_first}});
  cases.push_back({"no keys", precision, op, {x, scores({2, 0, 2, 64}), scores({2, 0, 2, 64})}});
  const Spec small = scores({2, 9, 2, 32});
  AddLayouts(precision, op, {small, small, small}, cases);

  const auto masked = [&](const char* name, const AttentionOp& with, const Spec& mask) {
    cases.push_back({name, precision, with, {x, x, x, mask}});
  };
  const Spec padding = Floats({2, 1, 1, 70});
  const double lowest = precision == Precision::kFp16 ? -65504 : -0x1.fep127;
  std::vector<double> late(70, 0);  // Hides a whole first tile of keys.
  std::fill_n(late.begin(), 66, -INFINITY);
  masked("padding mask", op, padding.Values({0, 0, -INFINITY}));
  masked("lowest mask", op, padding.Values({lowest, 0, 0}));
  masked("late keys only", op, padding.Values(late));
  masked("float32 mask", op, padding.Values({0, -10000, 0}).StoredAs(kFloat32));
  masked("full bias", op, scores({2, 2, 70, 70}));
  masked("shared bias", {0.125, true}, scores({1, 1, 70, 70}).Constant());
  masked("broadcast view", op, scores({2, 1, 70, 70}).Strided({70, 0, 0, 1}).Values({0, -3}));
  const Spec rows = Floats({1, 1, 70, 1}).Values({0, -INFINITY, 0});
  masked("hidden rows", op, rows);
  // These sizes reach the kernels for decoding and for long sequences too.
  for (const auto& [queries, keys] : {std::pair{1, 70}, {3, 1100}, {140, 140}}) {
    const Spec q = scores({2, queries, 2, 64});
    const Spec k = scores({2, keys, 2, 64});
    const auto add = [&](const char* name, const AttentionOp& with, std::vector<Spec> inputs) {
      cases.emplace_back(name + (" " + Text({queries, keys})), precision, with, std::move(inputs));
    };
    std::vector<double> second_hidden(2 * keys, 0);
    std::fill_n(second_hidden.begin() + keys, keys, -INFINITY);
    const Spec mask = Floats({2, 1, 1, keys}).Values(second_hidden);
    add("a hidden sequence", op, {q, k, k, mask});
    add("NaN in a hidden sequence", op, {q.Values({NAN}), k, k, mask});
    add("padded on the left", {0.125, true}, {q, k, k, Floats({1, 1, 1, keys}).Values(late)});
    // Each sum is exact, and the scale makes products that float32 must round.
    for (const double large : {96, 3072, 49152}) {
      add("scores past float16's range", {0.3},
          {q.Values({large}), k.Values({large, -large / 2, large / 4}), k});
    }
  }
  const Spec few = scores({2, 5, 2, 64});
  cases.push_back(
      {"more queries than keys, causal", precision, AttentionOp{0.125, true}, {x, few, few}});
  return cases;
}

Cases ReduceCases(Precision precision) {
  Cases cases;
  constexpr const char* kKinds[] = {"sum", "mean", "max", "min", "product"};
  for (int k = 0; k < std::ssize(kKinds); ++k) {
    const ReduceOp op = {static_cast<ReduceKind>(k), k % 2 == 0};
    const auto add = [&](Spec x, const Dims& axes) {
      if (op.kind == ReduceKind::kProduct && IsFloat(x.type)) x = x.Between(0.96, 1.04);
      cases.push_back(
          {std::string(kKinds[k]) + " of " + NameOf(x.type) + Text(x.shape) + " over " + Text(axes),
           precision,
           op,
           {x, List(axes)}});
    };
    add(Floats({2, 7, 7, 72}), {1, 2});
    add(Floats({9, 389}), {-1});
    add(Floats({3, 4, 5, 6}), {2, 0});
    add(Floats({41, 50}), {0, 1});
    add(Floats({5, 3}), {});
    add(Floats({4, 0}), {1});
    add(Floats({3, 35}).Values({1, 0.5, NAN, -1, 2, 1.5, 1}), {1});
    add(Typed(kInt64, {4, 6}), {1});
    add(Typed(kInt32, {6, 4}), {0});
  }
  AddLayouts(precision, ReduceOp{ReduceKind::kMean}, {Floats({2, 13, 24}), List({1})}, cases);
  if (precision == Precision::kFp16) return cases;
  for (const Dims& axes : {Dims{1, 2}, Dims{3}}) {
    cases.push_back({"mean whose sum overflows, over " + Text(axes),
                     precision,
                     ReduceOp{ReduceKind::kMean},
                     {Floats({2, 7, 7, 72}).Between(1e38, 3e38), List(axes)}});
  }
  return cases;
}

Cases SoftmaxCases(Precision precision) {
  Cases cases;
  for (const bool log : {false, true}) {
    const auto add = [&](const char* remark, const Spec& x, int axis) {
      cases.push_back(
          {Text(x.shape) + remark + (log ? " log" : ""), precision, SoftmaxOp{axis, log}, {x}});
    };
    for (const int64_t length : {1, 7, 64, 197, 5000})
      add("", Floats({3, length}).Between(-6, 6), 1);
    add(" inner", Floats({2, 9, 21}).Between(-6, 6), 1);
    add(" large", Floats({4, 40}).Between(-3000, -2990), 1);
    add(" masked", Floats({4, 40}).Values({-INFINITY, 1, 2}), 1);
  }
  AddLayouts(precision, SoftmaxOp{2}, {Floats({2, 5, 24})}, cases);
  return cases;
}

Cases NormCases(Precision precision) {
  Cases cases;
  for (const int64_t length : {1, 13, 384, 768, 4100}) {
    const Spec x = Floats({5, length});
    const Spec row = Floats({length}).Constant();
    cases.push_back({Text(x.shape), precision, NormOp{1, 1e-5f}, {x, row, row}});
    cases.push_back({Text(x.shape) + " RMS", precision, NormOp{1, 1e-6f, false}, {x, row}});
  }
  const Spec x = Floats({2, 3, 40});
  const Spec row = Floats({40}).Constant();
  cases.push_back({"bare", precision, NormOp{2, 0.5}, {x}});
  for (const double size : {1e-25, 1e20}) {
    if (precision != Precision::kFp32) break;
    cases.push_back({size < 1 ? "tiny, no epsilon" : "huge, no epsilon",
                     precision,
                     NormOp{2, 0, false},
                     {x.Between(size, 2 * size)}});
  }
  cases.push_back({"large mean", precision, NormOp{2, 1e-5f}, {x.Between(15, 17)}});
  cases.push_back({"two axes", precision, NormOp{1, 1e-5f}, {x, Floats({3, 40}), Floats({3, 40})}});
  cases.push_back({"from float16", precision, NormOp{2, 1e-5f}, {x, row.Constant(kFloat16), row}});
  AddLayouts(precision, NormOp{2, 1e-5f}, {x, row, row}, cases);
  return cases;
}

Cases GroupNormCases(Precision precision) {
  Cases cases;
  const auto add = [&](const char* name, const Spec& x, int64_t groups, float epsilon = 1e-5f) {
    cases.push_back({Text(x.shape) + " in " + std::to_string(groups) + name,
                     precision,
                     GroupNormOp{groups, epsilon},
                     {x}});
  };
  add("", Floats({3, 12}), 2);
  add("", Floats({2, 5, 7, 3}), 3);
  add("", Floats({2, 3, 4, 5, 16}), 16);
  add("", Floats({2, 9, 9, 320}), 32);
  add("", Floats({2, 3000, 8}), 2);
  add("", Floats({1, 70, 1000}), 1);
  add("", Floats({1, 70, 602}), 2);
  add(", large mean",
      Floats({1, 2500, 8})
          .Between(precision == Precision::kFp32 ? 9999 : 15,
                   precision == Precision::kFp32 ? 10001 : 17),
      8);
  add(", one value", Floats({1, 300, 8}).Values({3.3}), 4);
  std::vector<double> spike(size_t{4} * 700, 0.25);
  spike[0] = 1000;
  add(", an outlier first", Floats({1, 700, 4}).Values(spike), 2);
  add(", NaN in a group", Floats({1, 9, 4}).Values({1, 2, NAN, 3, 4, 0, 1, 2}), 2);
  AddLayouts(precision, GroupNormOp{4, 1e-5f}, {Floats({2, 3, 40})}, cases);
  cases.pop_back();  // Only the reference takes float64.
  return cases;
}

Cases MovementCases(Precision precision) {
  Cases cases;
  const Spec x = Floats({4, 5, 24});
  for (const PadFill fill :
       {PadFill::kConstant, PadFill::kReflect, PadFill::kEdge, PadFill::kWrap}) {
    for (const Dims& pads : {Dims{0, 2, 0, 1, 1, 0}, Dims{-1, 7, 3, 0, -2, 1}}) {
      cases.push_back({"fill " + std::to_string(static_cast<int>(fill)) + Text(pads),
                       precision,
                       PadOp{fill},
                       {x, Floats({}).Constant(), List(pads)}});
    }
  }
  cases.push_back({"empty", precision, PadOp(), {Floats({0, 2}), Floats({1}), List({1, 0, 2, 0})}});
  AddLayouts(precision, PadOp(), {x, Floats({}), List({1, 0, 2, 0, 0, 1})}, cases);

  const auto gather = [&](const char* name, GatherOp op, const Spec& data, const Spec& indices) {
    cases.push_back({name, precision, op, {data, indices}});
  };
  const auto indices = [](const Dims& shape) { return Typed(kInt64, shape).Between(-4, 3); };
  gather("embedding", {}, Floats({4, 128}).Constant(), indices({3, 11}));
  gather("embedding from float16", {}, Floats({4, 33}).Constant(kFloat16), indices({7}));
  gather("one token", {.axis = 1}, x, indices({}).Constant());
  gather("last axis", {.axis = 2}, x, Typed(kInt32, {2, 3}).Between(-24, 23));
  gather("strided indices", {}, x, indices({3, 2}).Ordered({1, 0}));
  gather("bool", {}, Typed(kBool, {4}), indices({2, 9}));
  gather("elements", {GatherMode::kElements, 1}, x, indices({3, 7, 20}));
  gather("tuples", {GatherMode::kTuples, 0}, x, indices({6, 2}));
  gather("batched tuples", {GatherMode::kTuples, 1}, Typed(kInt64, x.shape), indices({4, 3, 2}));
  gather("index too high", {}, x, indices({3}).Values({0, 4, 1}));
  gather("index too low", {GatherMode::kElements, 0}, x, indices({1, 1, 1}).Values({-5}));
  gather("index far off", {}, x, indices({1}).Values({0x1p32}));
  AddLayouts(precision, GatherOp{.axis = 1}, {x, indices({3})}, cases);

  const auto resample = [&](const Spec& data, int axis, int64_t outputs, int64_t taps) -> Case& {
    const auto size = static_cast<double>(data.shape[axis]);
    const Spec weights = Typed(data.type == kFloat64 ? kFloat64 : kFloat32, {outputs, taps});
    return cases.emplace_back(
        Text(data.shape) + " along " + std::to_string(axis), precision, ResampleOp{axis},
        std::vector{data, Typed(kInt64, {outputs}).Between(-3, size + 1), weights.Constant()});
  };
  for (int axis = 0; axis < 3; ++axis) {
    for (const int64_t taps : {1, 2, 4, 19}) resample(x, axis, 9, taps);
    for (const DType type : {kUint8, kInt8, kFloat16, kFloat64})
      resample(Typed(type, {3, 70, 21}), axis, 5, 2);
  }
  resample(Typed(kUint8, {9, 17000}), 0, 6, 4);
  resample(Typed(kUint8, {70000}), 0, 40, 3);
  resample(x.Ordered({2, 0, 1}), 1, 7, 2);
  for (const int axis : {1, 2, 3}) {
    Dims shape = {2, 3, 4, 16};
    Case& gaps = resample(Floats(shape), axis, 16, 2);
    shape[axis] = 16;
    const Spec part = Floats(shape);
    shape.back() += 8;
    gaps = gaps.Into(part.Within(shape).Aligned(16));
  }
  cases.push_back({"starts far off",
                   precision,
                   ResampleOp{1},
                   {x, Typed(kInt64, {3}).Values({0x1p32, -0x1p63, 0x1p62}), Floats({3, 2})}});

  for (const int64_t count : {1, 1000})
    cases.push_back({"count", precision, IotaOp(), {List({count})}});
  for (const Spec& data :
       {x.Values({0, 1, -0.0, NAN, 0, 0, 2}), x.Values({0}), Typed(kBool, {3000}),
        Typed(kInt64, {5, 7}).Between(0, 1).Ordered({1, 0}), Floats({2, 0})}) {
    cases.push_back({Text(data.shape), precision, NonZeroOp(), {data}});
  }
  return cases;
}

Cases AllCases(Precision precision) {
  Cases all;
  for (const auto family : {MapCases, OpcodeCases, MatMulCases, ConvCases, LocalConvCases,
                            PoolCases, AttentionCases, ReduceCases, SoftmaxCases, NormCases,
                            GroupNormCases, MovementCases, RecurrentCases, GroupCases}) {
    const Cases cases = family(precision);
    all.insert(all.end(), cases.begin(), cases.end());
  }
  return all;
}

}  // namespace tiercel::check
