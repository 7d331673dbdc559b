#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <string>

#include "dnn/testing/catalogue.h"

namespace tiercel::check {
namespace {

Spec Blocks(const BlockMatMulOp& op, int64_t k_size, int64_t columns) {
  const Dims shape = {columns, (k_size + op.block - 1) / op.block, op.BlockBytes()};
  std::mt19937 random(k_size + columns);
  const int codes = 1 << op.bits;
  std::vector<double> bytes;
  for (int64_t block = 0; block < shape[0] * shape[1]; ++block) {
    const auto scale = static_cast<float>((static_cast<int>(random() % 2001) - 1000) * 4e-3 /
                                          codes / std::sqrt(k_size));
    for (const uint8_t byte : std::bit_cast<std::array<uint8_t, 4>>(scale)) bytes.push_back(byte);
    bytes.push_back(static_cast<double>(random() % codes));
    for (int64_t i = BlockMatMulOp::kCodesOffset; i < shape[2]; ++i) {
      bytes.push_back(static_cast<double>(random() % 256));
    }
  }
  return Typed(DType::kUint8, shape).Values(std::move(bytes)).Constant();
}

// Each 16 elements of a row begin with its largest, and the others are whole 127ths of that.
Spec Roundable(const Spec& a) {
  std::mt19937 random(ElementCount(a.shape));
  std::vector<double> values;
  for (int64_t i = 0; i < ElementCount(a.shape); ++i) {
    const int steps = i % a.shape.back() % 16 == 0 ? (random() % 2 == 0 ? 127 : -127)
                                                   : static_cast<int>(random() % 255) - 127;
    values.push_back(std::ldexp(steps, -7 - static_cast<int>(i / a.shape.back() % 3)));
  }
  return a.Values(std::move(values));
}

}  // namespace

Case BlockMatMulCase(Precision precision, const BlockMatMulOp& op, const Spec& a, int64_t columns,
                     const Fused& fused) {
  const Step step = WithEpilogue(
      op, {op.may_round_input ? Roundable(a) : a, Blocks(op, a.shape.back(), columns)}, fused);
  return {std::string(DimsText(a.shape).c_str()) + " by " + std::to_string(columns) + ", " +
              std::to_string(op.bits) + " bits in blocks of " + std::to_string(op.block) +
              (op.may_round_input ? ", rounded" : ""),
          precision, step.op(), step.inputs};
}

Cases BlockMatMulCases(Precision precision) {
  constexpr Fused kEpilogues[] = {{},
                                  {.bias = true, .residual = true},
                                  {.activation = Activation::kSilu},
                                  {0.5, true, true, true, Activation::kClamp},
                                  {.residual = true}};
  Cases cases;
  const auto add = [&](int bits, int block, const Spec& a, int64_t columns) {
    for (const bool rounds : {false, true}) {
      cases.push_back(BlockMatMulCase(precision, {{}, bits, block, rounds}, a, columns,
                                      kEpilogues[cases.size() % std::size(kEpilogues)]));
    }
  };
  for (const int64_t rows : {1, 6, 35}) add(8, 576, Floats({rows, 576}), 70);
  for (const int bits : {2, 4, 8}) {
    add(bits, 32, Floats({1, 256}), 200);
    add(bits, 16, Floats({1, 5}), 1);
    add(bits, 128, Floats({2, 1, 141}), 37);
    add(bits, 64, Floats({9, 77}).Within({9, 80}), 72);
    add(bits, 80, Floats({3, 803}), 19);
  }
  add(4, 32, Floats({1, 1100}), 300);
  add(4, 32, Floats({2, 70, 64}).Ordered({1, 0, 2}), 24);
  add(4, 32, Floats({5, 40}).Ordered({1, 0}), 8);
  return cases;
}

Cases BlockGatherCases(Precision precision) {
  const auto lookup = [&](const BlockGatherOp& op, int64_t k_size, const Spec& indices) -> Case {
    return {std::to_string(op.bits) + " bits at " + DimsText(indices.shape).c_str(),
            precision,
            op,
            {Blocks(op.Blocks(), k_size, 150), indices}};
  };
  return {lookup({4, 32}, 96, Typed(DType::kInt32, {200}).Between(-150, 149)),
          lookup({8, 64}, 64, Typed(DType::kInt64, {2, 3}).Between(0, 149).Ordered({1, 0})),
          lookup({2, 16}, 48, Typed(DType::kInt32, {}).Values({149})),
          lookup({4, 32}, 32, Typed(DType::kInt32, {2}).Values({0, 150}))};
}

Cases ExpertMatMulCases(Precision precision) {
  constexpr int64_t kExperts = 5;
  Cases cases;
  const auto add = [&](const Dims& a, int64_t columns, const Spec& choices) {
    const std::string name = std::string(DimsText(a).c_str()) + " by " + std::to_string(columns);
    cases.push_back({name,
                     precision,
                     ExpertMatMulOp{},
                     {Floats(a), Floats({kExperts, a[2], columns}).Constant(), choices}});
    for (const int bits : {4, 8}) {
      const ExpertMatMulOp op = {bits, 32, true};
      Spec w = Blocks(op.Blocks(), a[2], kExperts * columns);
      w.shape = {kExperts, columns, w.shape[1], w.shape[2]};
      cases.push_back({name + ", " + std::to_string(bits) + " bits",
                       precision,
                       op,
                       {Roundable(Floats(a)), w, choices}});
    }
  };
  add({1, 1, 96}, 300, Typed(DType::kInt64, {1, 2}).Values({4, 1}));
  add({9, 3, 41}, 19, Typed(DType::kInt32, {9, 3}).Between(0, kExperts - 1));
  add({140, 1, 32}, 8, Typed(DType::kInt64, {140, 2}).Values({3, 0, 3, 2}));
  add({2, 1, 32}, 8, Typed(DType::kInt64, {2, 1}).Values({0, kExperts}));
  return cases;
}

Cases LanguageModelCases(Precision precision) {
  Cases cases = SequenceCases(precision);
  for (const Cases& more : {BlockGatherCases(precision), ExpertMatMulCases(precision)}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace tiercel::check
