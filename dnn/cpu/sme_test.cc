#ifdef __aarch64__

#include "dnn/cpu/simd/sme.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <vector>

#include "dnn/cpu/runtime/instruction_sets.h"
#include "dnn/platform/processor.h"

namespace tiercel::cpu {
namespace {

std::vector<float> Waves(int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i + count));
  return values;
}

class SmeTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!platform::HasSme2()) GTEST_SKIP() << "this processor lacks sme2";
  }

  // Through a table of three taps, from the second row of the weights on, with gaps in the result.
  static std::vector<float> Multiply(void (*gemm)(const GemmArgs&), int64_t rows, int64_t columns,
                                     int64_t k_size, bool accumulate = false) {
    constexpr int64_t kTaps = 3;
    const int64_t stride = columns + 3;
    const std::vector<float> a = Waves(rows * kTaps * k_size + 1);
    const std::vector<float> b = Waves((kTaps * k_size + 1) * stride);
    const std::vector<float> terms = Waves(rows * columns);
    std::vector<float> c = Waves(rows * stride);
    std::vector<const float*> table(rows * kTaps);
    for (size_t i = 0; i < table.size(); ++i) table[table.size() - 1 - i] = &a[i * k_size];
    gemm({.rows = rows,
          .columns = columns,
          .taps = kTaps,
          .k_size = k_size,
          .a_table = table.data(),
          .a_stride = kTaps,
          .a_offset = 1,
          .b = b.data(),
          .packed_k = kTaps * k_size + 1,
          .b_row = 1,
          .c = c.data(),
          .c_stride = stride,
          .accumulate = accumulate,
          .epilogue = {terms.data(), terms.data(), columns, -40, 40}});
    return c;
  }
};

TEST_F(SmeTest, GivesTheSameNumbersAsNeon) {
  const auto neon = InstructionSets().front().microkernels->gemm;
  constexpr int64_t kShapes[][3] = {{1, 1, 1}, {17, 21, 5}, {33, 47, 90}, {9, 530, 2}, {64, 64, 7}};
  for (const auto [rows, columns, k_size] : kShapes) {
    for (const bool accumulate : {false, true}) {
      EXPECT_EQ(Multiply(sme2::MultiplyFloats, rows, columns, k_size, accumulate),
                Multiply(neon, rows, columns, k_size, accumulate))
          << rows << "x" << columns << "x" << k_size;
    }
  }
}

TEST_F(SmeTest, SavesWhatTheCallerLeftInTheUnit) {
  std::vector<uint8_t> left(256);  // The longest vector.
  std::iota(left.begin(), left.end(), 1);
  std::vector<uint8_t> saved(left.size());
  struct alignas(16) {
    uint8_t* buffer;
    uint64_t vectors;
  } note = {saved.data(), 1};
  size_t bytes = 0;
  asm volatile(R"(
      .arch_extension sme
      smstart za
      mov w12, #0
      ldr za[w12, 0], [%1]
      msr tpidr2_el0, %2
      rdsvl %0, #1)"
               : "=r"(bytes)
               : "r"(left.data()), "r"(&note)
               : "x12", "memory");
  Multiply(sme2::MultiplyFloats, 2, 2, 2);
  void* pending = &note;
  asm volatile(".arch_extension sme\n mrs %0, tpidr2_el0" : "=r"(pending) : : "memory");
  EXPECT_EQ(pending, nullptr);
  left.resize(bytes);
  left.resize(saved.size());
  EXPECT_EQ(saved, left);
}

}  // namespace
}  // namespace tiercel::cpu

#endif
