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

}  // namespace tiercel::check
